"""The scorer of a next-click model."""

from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf

from tfseq.data.vocabulary import Vocabulary
from tfseq.ops.chunks import in_chunks
from tfseq.ranking.ranker import Histories, Pairs, Ranker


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
    def __init__(self, model: SequenceModel, shortlist: int | None = None) -> None:
        vocabulary = model.vocabulary
        popularity = tf.math.log(tf.cast(vocabulary.counts, tf.float32))
        likeness = getattr(model, "likeness", None)
        super().__init__(vocabulary.ids, popularity, model.max_history, shortlist=shortlist, likeness=likeness)
        self._encode_with_model = lambda *histories: model.encode(*histories)
        self._score = model.item_scorer()

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Any:
        return self._encode_with_model(clicks, tf.maximum(starts, ends - self.max_history), ends)

    def _shelf_scores(self, queries: Any) -> tf.Tensor:
        return self._score(queries)

    def _pair_scores(self, histories: Histories, pairs: Pairs) -> tf.Tensor:
        if self._shortlist:
            return super()._pair_scores(histories, pairs)

        def score(rows: slice) -> list[tf.Tensor]:
            own = pairs.take(tf.where((rows.start <= pairs.rows) & (pairs.rows < rows.stop))[:, 0])
            cells = tf.stack([own.rows - rows.start, own.items], 1)
            return [tf.gather_nd(self._score(histories.queries[rows]), cells)]

        # The whole catalogue is scored, which for all rows at once could take gigabytes.
        [scores] = in_chunks(tf.size(histories.is_empty), self._rows_per_chunk(), score, [tf.float32])
        return tf.ensure_shape(scores, [None])

    def queries(self, history: tf.Tensor) -> tf.Tensor:
        """The query vector of each tab-joined history."""
        return self._read(history).queries
