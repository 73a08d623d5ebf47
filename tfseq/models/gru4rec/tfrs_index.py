"""Hands a trained model to a TensorFlow Recommenders index."""

from typing import Any

import tensorflow as tf

from tfseq.client.inputs import DEFAULT_K
from tfseq.models.gru4rec.model import GRU4Rec
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.ranking.sessions import SessionRanker
from tfseq.training.tfrs_access import tfrs_module


def to_tfrs_index(model: GRU4Rec, kind: str = "BruteForce", k: int = DEFAULT_K, **arguments: Any) -> Any:
    """A top-k layer of TFRS, filled with the model's item vectors and fronted by its query encoder.

    Call it with tab-joined histories [batch]; it returns scores and raw ids. It has no re-ranking head and no fallback:
    a history without a known id gives a zero query.

    Args:
        kind: a class of `tfrs.layers.factorized_top_k`.
        arguments: further arguments of that class.
    """
    ranker = SessionRanker(Replayer(model))
    with tfrs_module() as tfrs:
        index = getattr(tfrs.layers.factorized_top_k, kind)(ranker.queries, k=k, **arguments)
        items = tf.data.Dataset.from_tensor_slices((ranker.ids, model.item_matrix()))
        return index.index_from_dataset(items.batch(65_536))
