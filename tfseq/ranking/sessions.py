"""The scorer of a next-click model."""

from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf

from tfseq.data.vocabulary import Vocabulary
from tfseq.ranking.ranker import Histories, Pairs, Ranker


class SequenceModel(Protocol):
    """What the scorer needs of a model."""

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
        super().__init__(vocabulary.ids, popularity, model.max_history, shortlist=shortlist)
        self._encode_with_model = lambda *histories: model.encode(*histories)
        self._score = model.item_scorer()

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Any:
        return self._encode_with_model(clicks, tf.maximum(starts, ends - self.max_history), ends)

    def _shelf_scores(self, queries: Any) -> tf.Tensor:
        return self._score(queries)

    def _pair_scores(self, histories: Histories, pairs: Pairs) -> tf.Tensor:
        if self._shortlist:
            return super()._pair_scores(histories, pairs)
        return tf.gather_nd(self._score(histories.queries), tf.stack(pairs, 1))

    def queries(self, history: tf.Tensor) -> tf.Tensor:
        """The query vector of each tab-joined history."""
        return self._read(history).queries
