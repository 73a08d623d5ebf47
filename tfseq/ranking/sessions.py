"""The scorer of a next-click model."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.data.vocabulary import Vocabulary
from tfseq.ops.chunks import in_chunks
from tfseq.ops.variables import fixed
from tfseq.ranking.candidates import Pairs, Queries
from tfseq.ranking.details import Details
from tfseq.ranking.ranker import Ranker
from tfseq.ranking.read import IdLists

# An item without clicks comes last by popularity, with a finite score.
_CLICKS_OF_A_COLD_ITEM = 0.5


class SequenceModel(Protocol):
    """What the scorer needs of a model. One that also has `Ranker`'s `likeness` as a method gets similar items."""

    vocabulary: Vocabulary

    @property
    def max_history(self) -> int: ...

    def encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """A query for each history `clicks[start:end]` of item indices. A history may be empty."""

    def item_scorer(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """A function from queries to their scores [queries, items], for the weights as they are now.

        It saves a copy if the scores already come as wide as `pad_columns` makes them.
        """


class SessionRanker(Ranker):
    """Ranks by `model` alone.

    Args:
        shortlist: for a subclass that scores so many of the best again.
        takes_details: for a subclass that reads the types and times which the model's vocabulary has.
    """

    def __init__(self, model: SequenceModel, shortlist: int | None = None, takes_details: bool = False) -> None:
        vocabulary = model.vocabulary
        type_names = vocabulary.type_names if takes_details else ()
        super().__init__(
            vocabulary.ids,
            popularity=np.log(np.maximum(vocabulary.counts, _CLICKS_OF_A_COLD_ITEM)),
            max_history=model.max_history,
            shortlist=shortlist,
            likeness=getattr(model, "likeness", None),
            type_names=type_names,
            attributes=_attributes_of(vocabulary),
        )
        # Variables, so that an evaluation can tell from a loaded export what to send it.
        self.type_names = fixed(type_names) if type_names else None
        self.spans_visits = fixed(True) if takes_details and vocabulary.spans_visits else None
        # Behind a function, where TensorFlow does not track it.
        self._model: Callable[[], Any] = lambda: model
        self._score = model.item_scorer()

    def encode(self, history: IdLists, details: Details) -> Any:
        starts, ends = history.spans()
        return self._model().encode(history.pairs.items, tf.maximum(starts, ends - self.max_history), ends)

    def shelf_scores(self, encoded: Any) -> tf.Tensor:
        return self._score(encoded)

    def pair_scores(self, queries: Queries, pairs: Pairs) -> tf.Tensor:
        if self._shortlist:
            return super().pair_scores(queries, pairs)

        def score_chunk(rows: slice) -> list[tf.Tensor]:
            cells = tf.stack(pairs.of_rows(rows), axis=1)
            return [tf.gather_nd(self._score(queries.encoded[rows]), cells)]

        # The whole catalogue is scored, which for all rows at once could take gigabytes.
        [scores] = in_chunks(tf.size(queries.is_empty), self.retriever().rows_at_once(), score_chunk, [tf.float32])
        return tf.ensure_shape(scores, [None])

    def queries(self, history: tf.Tensor) -> tf.Tensor:
        """The query vector of each tab-joined history."""
        return self.read_histories(history).queries.encoded


def _attributes_of(vocabulary: Vocabulary) -> pa.Table | None:
    """The catalogue's columns in the order of the items, empty for an item without a row."""
    catalogue = vocabulary.catalogue
    if catalogue is None or not catalogue.attributes.num_columns:
        return None
    return catalogue.attributes.take(pc.index_in(vocabulary.ids, catalogue.ids))
