"""What every model's scorer shares: vocabulary, filters, fallback and top-k."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.vocabulary import SEPARATOR, UNKNOWN
from tfseq.top_k import pad_columns, top_k

DEFAULT_K = 20
MAX_K = 1000
NO_SCORE = tf.float32.min
# Scores held at once. More would leave the processor's cache.
_SCORES_PER_CHUNK = 6_000_000

STRINGS = tf.TensorSpec([None], tf.string)
NUMBERS = tf.TensorSpec([None], tf.int32)
Answer = dict[str, tf.Tensor]


def rows_per_chunk(item_count: int) -> int:
    """How many histories are best scored at once."""
    return max(8, _SCORES_PER_CHUNK // item_count)


class Pairs(NamedTuple):
    """Items, each for one row of a request. A row's items lie together."""

    rows: tf.Tensor
    items: tf.Tensor

    def take(self, places: tf.Tensor) -> "Pairs":
        return Pairs(tf.gather(self.rows, places), tf.gather(self.items, places))

    def followed_by(self, other: "Pairs") -> "Pairs":
        return Pairs(tf.concat([self.rows, other.rows], 0), tf.concat([self.items, other.items], 0))


class Histories(NamedTuple):
    queries: Any  # what `_encode` made of them
    clicks: Pairs  # the known ids
    is_empty: tf.Tensor
    status: tf.Tensor


class Ranker(tf.Module):
    """A model as it is now, ready to answer. Build a new one after further training.

    A subclass gives the three scoring methods, and must not keep the Keras model as an attribute: that would put
    it, with its optimiser, into the SavedModel.

    Args:
        popularity: each item's score for a history with no known id.
        shelf_size: only the first so many of `ids` are recommended, unless a caller names others.
        repeats: whether an item of the history may be recommended.
        shortlist: if given, so many of the shelf's best are scored again, pair by pair. At least MAX_K.
    """

    def __init__(
        self,
        ids: pa.Array,
        popularity: np.ndarray,
        max_history: int,
        shelf_size: int | None = None,
        repeats: bool = True,
        shortlist: int | None = None,
    ) -> None:
        super().__init__()
        self._max_history, self._item_count, self._shelf_size = max_history, len(ids), shelf_size or len(ids)
        self._repeats, self._shortlist = repeats, shortlist
        self.ids = tf.Variable(ids.to_pylist(), trainable=False)
        self.popularity = tf.Variable(tf.cast(popularity, tf.float32), trainable=False)
        # A static table would write the ids into saved_model.pb; this one is saved with the variables.
        self.indices = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, UNKNOWN)
        self.indices.insert(self.ids, tf.range(self._item_count))

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Any:
        """A query for each history `clicks[start:end]` of item indices. A history may be empty."""
        raise NotImplementedError

    def _shelf_scores(self, queries: Any) -> tf.Tensor:
        """[rows, shelf size]. It saves a copy if they already come as wide as `pad_columns` makes them."""
        raise NotImplementedError

    def _pair_scores(self, queries: Any, pairs: Pairs) -> tf.Tensor:
        """[pairs]."""
        raise NotImplementedError

    def serving_signatures(self) -> dict[str, Any]:
        return {"serving_default": self.recommend_default, "recommend": self.recommend}

    def facts(self) -> dict[str, Any]:
        """For the manifest."""
        return {"items": self._item_count, "default_candidates": self._shelf_size, "max_history": self._max_history}

    @tf.function(input_signature=[STRINGS, STRINGS, STRINGS, NUMBERS], autograph=False)
    def recommend(self, history: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor) -> Answer:
        """The best `k` items of each row. Each list of ids comes as one tab-joined string."""
        histories, k = self._read(history), tf.clip_by_value(k, 0, MAX_K)
        width = tf.maximum(tf.reduce_max(k), 0)
        barred = self._look_up(exclude)[0]
        if not self._repeats:
            barred = barred.followed_by(histories.clicks)
        named, named_counts = self._look_up(candidates)
        named = named.take(self._places_not_in(named, barred))

        def among_named() -> tuple[tf.Tensor, tf.Tensor]:
            return self._best_pairs(histories, named, width)

        def on_shelf() -> tuple[tf.Tensor, tf.Tensor]:
            return self._best_on_shelf(histories, barred, width)

        def nothing() -> tuple[tf.Tensor, tf.Tensor]:
            return tf.fill([tf.size(k), width], NO_SCORE), tf.zeros([tf.size(k), width], tf.int32)

        has_named = named_counts > 0
        both = (
            tf.cond(tf.reduce_any(has_named), among_named, nothing),
            tf.cond(tf.reduce_all(has_named), nothing, on_shelf),
        )
        scores, items = (tf.where(has_named[:, None], *parts) for parts in zip(*both, strict=True))
        return self._answer(tf.where(tf.range(width) < k[:, None], scores, NO_SCORE), items, histories.status, None)

    @tf.function(input_signature=[STRINGS], autograph=False)
    def recommend_default(self, history: tf.Tensor) -> Answer:
        """As `recommend`, without filters and with 20 items a row."""
        histories = self._read(history)
        scores, items = self._best_on_shelf(histories, None if self._repeats else histories.clicks, DEFAULT_K)
        return self._answer(scores, items, histories.status, DEFAULT_K)

    def _indices_of(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self.indices.lookup(ids), [None])

    def _look_up(self, lists: tf.Tensor) -> tuple[Pairs, tf.Tensor]:
        """The known ids in order, and how many ids each row gave."""
        rows, ids = split_lists(lists, skip_empty=True)
        pairs = Pairs(rows, self._indices_of(ids))
        return pairs.take(tf.where(pairs.items != UNKNOWN)[:, 0]), count_rows(rows, tf.size(lists))

    def _places_not_in(self, pairs: Pairs, barred: Pairs, repeats: bool = False) -> tf.Tensor:
        """Where `pairs` holds one that is not `barred`; without `repeats`, for the first time."""
        keys, barred_keys = (
            tf.cast(p.rows, tf.int64) * self._item_count + tf.cast(p.items, tf.int64) for p in (pairs, barred)
        )
        allowed, places = tf.raw_ops.ListDiff(x=keys, y=barred_keys)
        if repeats:
            return places
        distinct, numbers = tf.unique(allowed)
        return tf.math.unsorted_segment_min(places, numbers, tf.size(distinct))

    def _queries(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Any:
        return self._encode(clicks, tf.maximum(starts, ends - self._max_history), ends)

    def _read(self, history: tf.Tensor) -> Histories:
        clicks, given = self._look_up(history)
        known = count_rows(clicks.rows, tf.size(history))
        ends = tf.cumsum(known)
        status = tf.where(
            known == 0,
            tf.where(given == 0, "empty_history", "unknown_history"),
            tf.where(known == given, "ok", "skipped_unknown"),
        )
        return Histories(self._queries(clicks.items, ends - known, ends), clicks, known == 0, status)

    def _scores(self, queries: Any, is_empty: tf.Tensor) -> tf.Tensor:
        scores = pad_columns(self._shelf_scores(queries))
        return tf.cond(
            tf.reduce_any(is_empty),
            lambda: tf.where(is_empty[:, None], pad_columns(self.popularity[None, : self._shelf_size]), scores),
            lambda: scores,
        )

    def _best_on_shelf(
        self, histories: Histories, barred: Pairs | None, width: tf.Tensor | int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores and items [rows, width]."""
        scores = self._scores(histories.queries, histories.is_empty)
        if barred is not None:
            cells, unfiltered = tf.stack(barred, 1)[barred.items < self._shelf_size], scores
            scores = tf.cond(
                tf.size(cells) > 0,
                lambda: tf.tensor_scatter_nd_update(unfiltered, cells, tf.fill(tf.shape(cells)[:1], NO_SCORE)),
                lambda: unfiltered,
            )
        count = tf.minimum(self._shortlist or width, self._shelf_size)
        scores, items = top_k(scores, count, self._shelf_size)
        if self._shortlist is None:
            return _widened(scores, width, NO_SCORE), _widened(items, width, 0)
        cells = tf.cast(tf.where(scores > NO_SCORE), tf.int32)
        return self._best_pairs(histories, Pairs(cells[:, 0], tf.gather_nd(items, cells)), width)

    def _best_pairs(self, histories: Histories, pairs: Pairs, width: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores and items [rows, width], of `pairs` in the order of their rows."""
        scores = tf.where(
            tf.gather(histories.is_empty, pairs.rows),
            tf.gather(self.popularity.value(), pairs.items),
            self._pair_scores(histories.queries, pairs),
        )
        by_row = tf.RaggedTensor.from_value_rowids(scores, pairs.rows, tf.size(histories.is_empty), validate=False)
        best = tf.math.top_k(_widened(by_row.to_tensor(NO_SCORE), tf.maximum(width, 1), NO_SCORE), width)
        places = tf.minimum(by_row.row_starts()[:, None] + best.indices, tf.size(scores))
        return best.values, tf.gather(tf.pad(pairs.items, [[0, 1]]), places)

    def _answer(self, scores: tf.Tensor, items: tf.Tensor, status: tf.Tensor, width: int | None) -> Answer:
        is_shown = scores > NO_SCORE
        return {
            "items": tf.ensure_shape(tf.where(is_shown, tf.gather(self.ids, items), ""), [None, width]),
            "scores": tf.ensure_shape(tf.where(is_shown, scores, NO_SCORE), [None, width]),
            "status": status,
        }


def split_lists(lists: tf.Tensor, skip_empty: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """The row and the text of each field of these tab-joined lists. An empty string has no fields."""
    places, fields, _ = tf.raw_ops.StringSplit(input=lists, delimiter=SEPARATOR, skip_empty=skip_empty)
    return tf.cast(places[:, 0], tf.int32), fields


def count_rows(rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, row_count)


def _widened(matrix: tf.Tensor, width: tf.Tensor | int, filler: float) -> tf.Tensor:
    """With at least `width` columns."""
    return tf.pad(matrix, [[0, 0], [0, tf.maximum(width - tf.shape(matrix)[1], 0)]], constant_values=filler)
