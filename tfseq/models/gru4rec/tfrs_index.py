"""Hands a trained model to a TensorFlow Recommenders index."""

from typing import Any

import tensorflow as tf

from tfseq.client.inputs import DEFAULT_K
from tfseq.models.gru4rec.model import GRU4Rec
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.ranking.read import STRINGS
from tfseq.ranking.sessions import SessionRanker
from tfseq.training.tfrs_access import tfrs_module

_ITEMS_PER_BATCH = 65_536


class _QueryModel(tf.Module):
    """From tab-joined histories [batch] to queries. It tracks all that it reads, as saving it demands."""

    def __init__(self, model: GRU4Rec) -> None:
        super().__init__()
        ranker = SessionRanker(Replayer(model))
        self._queries = tf.function(lambda history: ranker.queries(history), [STRINGS], autograph=False)
        self._indices = ranker.indices
        self._weights = list(self._queries.get_concrete_function().variables)

    def __call__(self, history: tf.Tensor) -> tf.Tensor:
        return self._queries(history)


def to_tfrs_index(model: GRU4Rec, kind: str = "BruteForce", k: int = DEFAULT_K, **arguments: Any) -> Any:
    """A top-k layer of TFRS, filled with the model's item vectors and fronted by its query encoder.

    Call it with tab-joined histories [batch]; it returns scores and raw ids. It has no re-ranking head and no fallback:
    a history without a known id gives a zero query. `tf.saved_model.save` stores it.

    Args:
        kind: a class of `tfrs.layers.factorized_top_k`.
        k: how many items it returns, or all of them if there are fewer.
        arguments: further arguments of that class.
    """
    items = tf.data.Dataset.from_tensor_slices((model.vocabulary.ids.to_pylist(), model.item_matrix()))
    with tfrs_module() as tfrs:
        index_class = getattr(tfrs.layers.factorized_top_k, kind)
        index = index_class(_QueryModel(model), k=min(k, len(model.vocabulary)), **arguments)
        index.index_from_dataset(items.batch(_ITEMS_PER_BATCH))
    # Keras 2 saves a layer only with the inputs that it has seen.
    index(tf.constant([""]))
    return index
