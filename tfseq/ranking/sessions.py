"""The scorer of a next-click model, which can also replay whole sessions."""

from collections.abc import Callable
from typing import Protocol

import tensorflow as tf

from tfseq import metrics
from tfseq.chunks import in_chunks
from tfseq.data.vocabulary import UNKNOWN, Vocabulary
from tfseq.ranking.ranker import NUMBERS, STRINGS, Pairs, Ranker, rows_per_chunk
from tfseq.top_k import top_k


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
    def __init__(self, model: SequenceModel) -> None:
        vocabulary = model.vocabulary
        super().__init__(vocabulary.ids, tf.math.log(tf.cast(vocabulary.counts, tf.float32)), model.max_history)
        self._encode_with_model = lambda *histories: model.encode(*histories)
        self._score = model.item_scorer()

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return self._encode_with_model(clicks, starts, ends)

    def _shelf_scores(self, queries: tf.Tensor) -> tf.Tensor:
        return self._score(queries)

    def _pair_scores(self, queries: tf.Tensor, pairs: Pairs) -> tf.Tensor:
        return tf.gather_nd(self._score(queries), tf.stack(pairs, 1))

    def queries(self, history: tf.Tensor) -> tf.Tensor:
        """The query vector of each tab-joined history."""
        return self._read(history).queries

    @tf.function(input_signature=[STRINGS, NUMBERS, NUMBERS, tf.TensorSpec([], tf.int32)], autograph=False)
    def replay(self, ids: tf.Tensor, lengths: tf.Tensor, context: tf.Tensor, cutoff: tf.Tensor) -> dict[str, tf.Tensor]:
        """Ranks each target of some sessions, given as all their raw `ids` end to end.

        Returns, for each target: `rank` and `popularity_rank`, exact up to `cutoff` and MISSED for an
        unknown item; its `session`; and `shown`, the indices of the items that would have been recommended.
        """
        items = self._indices_of(ids)
        is_known = items != UNKNOWN
        known_before = tf.cumsum(tf.cast(is_known, tf.int32), exclusive=True)
        session_starts = tf.cumsum(lengths, exclusive=True)
        events = tf.ragged.range(session_starts + context, session_starts + lengths, row_splits_dtype=tf.int32)
        session, targets = events.value_rowids(), tf.gather(items, events.values)
        starts = tf.gather(known_before, tf.gather(session_starts, session))
        ends = tf.gather(known_before, events.values)
        queries = self._queries(items[is_known], starts, ends)

        # One more than is shown, to tell whether the last place is tied.
        width = tf.minimum(cutoff + 1, self.item_count)
        columns = tf.maximum(targets, 0)

        def rank_chunk(rows: slice) -> tuple[tf.Tensor, tf.Tensor]:
            scores = self._scores(queries[rows], starts[rows] == ends[rows])
            best_scores, best_items = top_k(scores, width, self.item_count)
            return metrics.ranks(best_scores, tf.gather(scores, columns[rows], batch_dims=1)), best_items[:, :cutoff]

        ranks, shown = in_chunks(tf.size(targets), rows_per_chunk(self.item_count), rank_chunk, (tf.int32, tf.int32))
        popularity_ranks = metrics.ranks(
            tf.math.top_k(self.popularity, width).values[None], tf.gather(self.popularity, columns)
        )
        return {
            "rank": tf.where(targets == UNKNOWN, metrics.MISSED, tf.reshape(ranks, [-1])),
            "popularity_rank": tf.where(targets == UNKNOWN, metrics.MISSED, popularity_ranks),
            "session": session,
            "shown": shown,
        }
