"""Raw ids in, raw ids out: the one scorer behind evaluation, batch recommendation and the export."""

from collections.abc import Callable
from typing import Protocol

import tensorflow as tf

from tfseq import metrics
from tfseq.data.vocabulary import SEPARATOR, UNKNOWN, Vocabulary
from tfseq.top_k import pad_columns, top_k

DEFAULT_K = 20
MAX_K = 1000
NO_SCORE = tf.float32.min
MISSED = tf.int32.max
# Scores held at once in a replay. More would leave the processor's cache.
_SCORES_PER_CHUNK = 6_000_000

_STRINGS = tf.TensorSpec([None], tf.string)
_NUMBERS = tf.TensorSpec([None], tf.int32)


def rows_per_chunk(item_count: int) -> int:
    """How many histories are best scored at once."""
    return max(8, _SCORES_PER_CHUNK // item_count)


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


class Ranker(tf.Module):
    """A model with its vocabulary, filters and fallback. Build a new one after further training."""

    def __init__(self, model: SequenceModel) -> None:
        super().__init__()
        vocabulary = model.vocabulary
        # Closures keep the model itself, with its optimiser, out of a SavedModel.
        self._encode = lambda *histories: model.encode(*histories)
        self._score = model.item_scorer()
        self._max_history, self._item_count = model.max_history, len(vocabulary)
        self.ids = tf.Variable(vocabulary.ids.to_pylist(), trainable=False)
        self.popularity = tf.Variable(tf.math.log(tf.cast(vocabulary.counts, tf.float32)), trainable=False)
        # A static table would write the ids into saved_model.pb; this one is saved with the variables.
        self.indices = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, UNKNOWN)
        self.indices.insert(self.ids, tf.range(self._item_count))

    @tf.function(input_signature=[_STRINGS, _STRINGS, _STRINGS, _NUMBERS], autograph=False)
    def recommend(
        self, history: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """The best `k` items of each row. Each list of ids comes as one tab-joined string."""
        scores, status = self._score_histories(history)
        scores = tf.cond(tf.reduce_any(candidates != ""), lambda: self._only(scores, candidates), lambda: scores)
        scores = tf.cond(tf.reduce_any(exclude != ""), lambda: self._without(scores, exclude), lambda: scores)
        return self._best(scores, tf.clip_by_value(k, 0, MAX_K), status)

    @tf.function(input_signature=[_STRINGS], autograph=False)
    def recommend_default(self, history: tf.Tensor) -> dict[str, tf.Tensor]:
        """As `recommend`, without filters and with 20 items a row."""
        scores, status = self._score_histories(history)
        return self._best(scores, tf.fill(tf.shape(history), DEFAULT_K), status, DEFAULT_K)

    @tf.function(input_signature=[_STRINGS, _NUMBERS, _NUMBERS, tf.TensorSpec([], tf.int32)], autograph=False)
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
        width = tf.minimum(cutoff + 1, self._item_count)
        columns = tf.maximum(targets, 0)
        chunk = rows_per_chunk(self._item_count)

        def rank_chunk(index: tf.Tensor, ranks: tf.TensorArray, shown: tf.TensorArray) -> tuple:
            rows = slice(index * chunk, (index + 1) * chunk)
            scores = self._scores(queries[rows], starts[rows] == ends[rows])
            best_scores, best_items = top_k(scores, width, self._item_count)
            rank = metrics.ranks(best_scores, tf.gather(scores, columns[rows], batch_dims=1))
            return index + 1, ranks.write(index, rank), shown.write(index, best_items[:, :cutoff])

        chunks = tf.size(targets) // chunk + 1
        arrays = [tf.TensorArray(tf.int32, chunks, infer_shape=False) for _ in range(2)]
        _, ranks, shown = tf.while_loop(lambda i, *_: i < chunks, rank_chunk, (0, *arrays), parallel_iterations=2)
        popularity_ranks = metrics.ranks(
            tf.math.top_k(self.popularity, width).values[None], tf.gather(self.popularity, columns)
        )
        return {
            "rank": tf.where(targets == UNKNOWN, MISSED, tf.reshape(ranks.concat(), [-1])),
            "popularity_rank": tf.where(targets == UNKNOWN, MISSED, popularity_ranks),
            "session": session,
            "shown": shown.concat(),
        }

    def queries(self, history: tf.Tensor) -> tf.Tensor:
        """The query vector of each tab-joined history."""
        return self._read_histories(history)[0]

    def _indices_of(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self.indices.lookup(ids), [None])

    def _queries(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return self._encode(clicks, tf.maximum(starts, ends - self._max_history), ends)

    def _scores(self, queries: tf.Tensor, is_empty: tf.Tensor) -> tf.Tensor:
        scores = pad_columns(self._score(queries))
        return tf.cond(
            tf.reduce_any(is_empty),
            lambda: tf.where(is_empty[:, None], pad_columns(self.popularity[None]), scores),
            lambda: scores,
        )

    def _score_histories(self, history: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        queries, known, given = self._read_histories(history)
        status = tf.where(
            known == 0,
            tf.where(given == 0, "empty_history", "unknown_history"),
            tf.where(known == given, "ok", "skipped_unknown"),
        )
        return self._scores(queries, known == 0), status

    def _read_histories(self, history: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each row's query, and how many of its ids are known, of how many given."""
        rows, clicks, given = self._look_up(history)
        known = _count(rows, tf.size(history))
        ends = tf.cumsum(known)
        return self._queries(clicks, ends - known, ends), known, given

    def _look_up(self, lists: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The row and the index of each known id, in order, and how many ids each row gave."""
        places, ids, _ = tf.raw_ops.StringSplit(input=lists, delimiter=SEPARATOR, skip_empty=True)
        rows, items = tf.cast(places[:, 0], tf.int32), self._indices_of(ids)
        known = tf.where(items != UNKNOWN)[:, 0]
        return tf.gather(rows, known), tf.gather(items, known), _count(rows, tf.size(lists))

    def _only(self, scores: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        rows, items, given = self._look_up(candidates)
        cells = tf.stack([rows, items], 1)
        cleared = tf.where(given[:, None] > 0, NO_SCORE, scores)
        return tf.tensor_scatter_nd_update(cleared, cells, tf.gather_nd(scores, cells))

    def _without(self, scores: tf.Tensor, exclude: tf.Tensor) -> tf.Tensor:
        rows, items, _ = self._look_up(exclude)
        return tf.tensor_scatter_nd_update(scores, tf.stack([rows, items], 1), tf.fill(tf.shape(rows), NO_SCORE))

    def _best(
        self, scores: tf.Tensor, k: tf.Tensor, status: tf.Tensor, width: int | None = None
    ) -> dict[str, tf.Tensor]:
        columns = tf.maximum(tf.reduce_max(k), 0) if width is None else width
        best_scores, best_items = top_k(scores, tf.minimum(columns, self._item_count), self._item_count)
        padding = [[0, 0], [0, tf.maximum(columns - self._item_count, 0)]]
        values = tf.pad(best_scores, padding, constant_values=NO_SCORE)
        is_shown = (values > NO_SCORE) & (tf.range(columns) < k[:, None])
        items = tf.where(is_shown, tf.gather(self.ids, tf.pad(best_items, padding)), "")
        return {
            "items": tf.ensure_shape(items, [None, width]),
            "scores": tf.ensure_shape(tf.where(is_shown, values, NO_SCORE), [None, width]),
            "status": status,
        }


def _count(rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, row_count)
