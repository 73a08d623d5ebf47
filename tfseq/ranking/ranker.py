"""What every model's scorer shares: vocabulary, filters, fallback and top-k."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.client.inputs import DEFAULT_K, MAX_K, SEPARATOR
from tfseq.client.limits import BAD_INPUT, MAX_CANDIDATES
from tfseq.data.vocabulary import UNKNOWN
from tfseq.ops.chunks import in_chunks
from tfseq.ops.tiles import PAIRS_PER_CHUNK, in_tiles
from tfseq.ops.top_k import pad_columns, top_k
from tfseq.ops.variables import growing

NO_SCORE = tf.float32.min
# Scores held at once. More would leave the processor's cache.
_SCORES_PER_CHUNK = 3_000_000
# One item index a line, after a line of -1: a table cannot be filled from an empty file. An export gets a copy.
BLOCKED_FILE = Path(__file__).with_name("blocked.txt")

STRINGS = tf.TensorSpec([None], tf.string)
NUMBERS = tf.TensorSpec([None], tf.int32)
Answer = dict[str, tf.Tensor]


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


class _BlockedLines(tf.lookup.TextFileInitializer):
    # The stock name holds the file's path, which would end up in every export.
    _shared_name = "blocked"


class Ranker(tf.Module):
    """A model as it is now, ready to answer. Build a new one after further training.

    A subclass gives the three scoring methods, and must not keep the Keras model as an attribute: that would put
    it, with its optimiser, into the SavedModel.

    Args:
        popularity: each item's score for a history with no known id.
        shelf_size: only the first so many of `ids` are recommended, unless a caller names others. If it is given,
            the graph holds no size, and serves a later catalogue too.
        repeats: whether an item of the history may be recommended.
        shortlist: if given, so many of the shelf's best are scored again by `_list_scores`. The rest follow them.
        likeness: the cosines [rows, shelf size] of some item indices [rows]. With it there is a signature `similar`.
    """

    def __init__(
        self,
        ids: pa.Array,
        popularity: np.ndarray,
        max_history: int,
        shelf_size: int | None = None,
        repeats: bool = True,
        shortlist: int | None = None,
        likeness: Callable[[tf.Tensor], tf.Tensor] | None = None,
    ) -> None:
        super().__init__()
        self._likeness = likeness
        self.max_history, self._repeats, self._shortlist = max_history, repeats, shortlist
        self._facts = {"items": len(ids), "default_candidates": shelf_size or len(ids), "max_history": max_history}
        self.item_count, self.shelf_size = len(ids), len(ids)
        keep: Any = partial(tf.Variable, trainable=False)
        if shelf_size:
            self.item_count, self.shelf_size, keep = keep(len(ids)), keep(shelf_size), growing
        self.ids, self.popularity = keep(ids.to_pylist()), keep(tf.cast(popularity, tf.float32))
        # A file of its own, so that a new list can reach older versions without writing their weights again.
        whole_line, line_number = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
        lines = _BlockedLines(str(BLOCKED_FILE), tf.int64, whole_line, tf.int64, line_number)
        self.blocked = tf.lookup.StaticHashTable(lines, UNKNOWN)
        # A static table would write the ids into saved_model.pb; this one is saved with the variables.
        self.indices = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, UNKNOWN)
        self.indices.insert(self.ids, tf.range(len(ids)))

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Any:
        """A query for each history `clicks[start:end]` of item indices. A history may have any length."""
        raise NotImplementedError

    def _shelf_scores(self, queries: Any) -> tf.Tensor:
        """[rows, shelf size]. It saves a copy if they already come as wide as `pad_columns` makes them."""
        raise NotImplementedError

    def _list_scores(self, queries: Any, items: tf.Tensor) -> tf.Tensor:
        """[rows, any], for a list of items in each row."""
        raise NotImplementedError

    def _pair_scores(self, histories: Histories, pairs: Pairs) -> tf.Tensor:
        def score(rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
            return self._list_scores(rows_of(histories.queries, rows), tf.gather(pairs.items, places))

        return in_tiles(count_rows(pairs.rows, tf.size(histories.is_empty)), score)

    def serving_signatures(self) -> dict[str, Any]:
        signatures = {"serving_default": self.recommend_default, "recommend": self.recommend}
        if self._likeness is not None:
            signatures["similar"] = tf.function(self._similar, input_signature=[STRINGS, NUMBERS], autograph=False)
        return signatures

    def state(self) -> dict[str, tf.Tensor]:
        """All that this ranker holds beside the model's weights, under its keys in a checkpoint."""
        variables = self._flatten(predicate=lambda value: isinstance(value, tf.Variable), with_path=True)
        state = {f"{'/'.join(map(str, path))}/.ATTRIBUTES/VARIABLE_VALUE": value.value() for path, value in variables}
        keys, values = self.indices.export()
        return state | {"indices/.ATTRIBUTES/table-keys": keys, "indices/.ATTRIBUTES/table-values": values}

    def facts(self) -> dict[str, Any]:
        """For the manifest."""
        return dict(self._facts)

    @tf.function(input_signature=[STRINGS, STRINGS, STRINGS, NUMBERS], autograph=False)
    def recommend(self, history: tf.Tensor, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor) -> Answer:
        """The best `k` items of each row. Each list of ids comes as one tab-joined string."""
        return self._filtered_answer(self._read(history), exclude, candidates, k)

    def _filtered_answer(self, histories: Histories, exclude: tf.Tensor, candidates: tf.Tensor, k: tf.Tensor) -> Answer:
        k = tf.clip_by_value(k, 0, MAX_K)
        width = tf.maximum(tf.reduce_max(k), 0)
        barred = self._look_up(exclude)[0]
        if not self._repeats:
            barred = barred.followed_by(histories.clicks)
        named, named_counts = self._look_up(candidates)
        is_short = named_counts <= MAX_CANDIDATES
        named = named.take(tf.where(tf.gather(is_short, named.rows))[:, 0])

        def among_named() -> tuple[tf.Tensor, tf.Tensor]:
            return self._best_pairs(histories, named.take(self._allowed_places(named, barred)), width)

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
        status = tf.where(is_short, histories.status, BAD_INPUT)
        return self._answer(tf.where(tf.range(width) < k[:, None], scores, NO_SCORE), items, status, None)

    @tf.function(input_signature=[STRINGS], autograph=False)
    def recommend_default(self, history: tf.Tensor) -> Answer:
        """As `recommend`, without filters and with 20 items a row."""
        histories = self._read(history)
        scores, items = self._best_on_shelf(histories, None if self._repeats else histories.clicks, DEFAULT_K)
        return self._answer(scores, items, histories.status, DEFAULT_K)

    def _similar(self, item: tf.Tensor, k: tf.Tensor) -> Answer:
        """The `k` other items of the shelf that are most like each row's `item`. An unknown item gets none."""
        indices = self._indices_of(item)
        is_unknown = indices == UNKNOWN
        k = tf.where(is_unknown, 0, tf.clip_by_value(k, 0, MAX_K))
        width = tf.maximum(tf.reduce_max(k), 0)
        asked = Pairs(tf.range(tf.size(item)), tf.maximum(indices, 0))

        def cosines(items: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            assert self._likeness is not None
            return pad_columns(self._likeness(items))

        count = tf.minimum(width, self.shelf_size)
        scores, items = self._first_stage(asked.items, is_unknown, asked, count, score=cosines)
        scores = tf.where(tf.range(width) < k[:, None], _widened(scores, width, NO_SCORE), NO_SCORE)
        status = tf.where(is_unknown, "unknown_item", "ok")
        return self._answer(scores, _widened(items, width, 0), status, None)

    def _indices_of(self, ids: tf.Tensor) -> tf.Tensor:
        # The table's own methods would pin their ops to the device that it was made on.
        found = tf.raw_ops.LookupTableFindV2(table_handle=self.indices.resource_handle, keys=ids, default_value=UNKNOWN)
        return tf.ensure_shape(found, [None])

    def _look_up(self, lists: tf.Tensor) -> tuple[Pairs, tf.Tensor]:
        """The known ids in order, and how many ids each row gave."""
        rows, ids = split_lists(lists, skip_empty=True)
        pairs = Pairs(rows, self._indices_of(ids))
        return pairs.take(tf.where(pairs.items != UNKNOWN)[:, 0]), count_rows(rows, tf.size(lists))

    def _is_blocked(self) -> tf.Tensor:
        """[items]."""
        lines = tf.cast(self.blocked.export()[0], tf.int32)
        return tf.math.unsorted_segment_sum(tf.ones_like(lines), lines, self.item_count) > 0

    def _allowed_places(self, pairs: Pairs, barred: Pairs, repeats: bool = False) -> tf.Tensor:
        """Where `pairs` holds one that is neither `barred` nor blocked; without `repeats`, for the first time."""
        keys, barred_keys = (
            tf.cast(rows, tf.int64) * 2**31 + tf.cast(items, tf.int64) for rows, items in (pairs, barred)
        )
        keys = tf.where(tf.gather(self._is_blocked(), pairs.items), tf.constant(-1, tf.int64), keys)
        allowed, places = tf.raw_ops.ListDiff(x=keys, y=tf.pad(barred_keys, [[0, 1]], constant_values=-1))
        if repeats:
            return places
        distinct, numbers = tf.unique(allowed)
        return tf.math.unsorted_segment_min(places, numbers, tf.size(distinct))

    def _read(self, history: tf.Tensor) -> Histories:
        clicks, given = self._look_up(history)
        known = count_rows(clicks.rows, tf.size(history))
        ends = tf.cumsum(known)
        queries = self._encode(clicks.items, ends - known, ends)
        return Histories(queries, clicks, known == 0, history_status(known == 0, known, given))

    def _scores(self, queries: Any, is_empty: tf.Tensor) -> tf.Tensor:
        scores = pad_columns(self._shelf_scores(queries))
        return tf.cond(
            tf.reduce_any(is_empty),
            lambda: tf.where(is_empty[:, None], pad_columns(self.popularity.value()[None, : self.shelf_size]), scores),
            lambda: scores,
        )

    def _best_on_shelf(
        self, histories: Histories, barred: Pairs | None, width: tf.Tensor | int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores and items [rows, width]."""
        count = tf.minimum(tf.maximum(self._shortlist or 0, width), self.shelf_size)
        then = self._rescored if self._shortlist else None
        scores, items = self._first_stage(histories.queries, histories.is_empty, barred, count, then)
        return _widened(scores[:, :width], width, NO_SCORE), _widened(items[:, :width], width, 0)

    def _first_stage(
        self,
        all_queries: Any,
        are_empty: tf.Tensor,
        barred: Pairs | None,
        count: tf.Tensor | int,
        then: Callable[..., tuple[tf.Tensor, tf.Tensor]] | None = None,
        score: Callable[[Any, tf.Tensor], tf.Tensor] | None = None,
    ) -> list[tf.Tensor]:
        """The shelf's best scores and items [rows, count]. Each chunk of them passes through `then`.

        If `score` is given, it takes the place of `_scores`.
        """

        def best_of(rows: slice) -> tuple[tf.Tensor, tf.Tensor]:
            queries, is_empty = tf.nest.map_structure(lambda part: part[rows], (all_queries, are_empty))
            scores = (score or self._scores)(queries, is_empty)
            scores = tf.cond(self.blocked.size() > 1, lambda: self._without_blocked(scores), lambda: scores)
            if barred is not None:
                scores = tf.cond(tf.size(barred.rows) > 0, lambda: self._without(scores, barred, rows), lambda: scores)
            best = top_k(scores, count, self.shelf_size)
            return then(queries, is_empty, *best) if then else best

        row_count, chunk = tf.size(are_empty), self._rows_per_chunk()
        if then:
            chunk = tf.minimum(chunk, 1 + PAIRS_PER_CHUNK // count)
        best = in_chunks(row_count, chunk, best_of, (tf.float32, tf.int32))
        return [tf.reshape(part, [row_count, count]) for part in best]

    def _rows_per_chunk(self) -> tf.Tensor | int:
        """How many rows have the whole shelf scored at once."""
        return 8 + _SCORES_PER_CHUNK // self.shelf_size

    def _rescored(
        self, queries: Any, is_empty: tf.Tensor, scores: tf.Tensor, items: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The shortlist in its new order, and then the rest, lowered as far as it takes to stay behind."""
        listed, rest = scores[:, : self._shortlist], scores[:, self._shortlist :]
        is_kept = is_empty[:, None] | (listed == NO_SCORE)
        listed = tf.where(is_kept, listed, self._list_scores(queries, items[:, : self._shortlist]))
        lowest = tf.reduce_min(listed, 1, keepdims=True)
        lowered = tf.minimum(rest - tf.nn.relu(rest[:, :1] - lowest), lowest)
        scores = tf.concat([listed, tf.where(rest == NO_SCORE, rest, lowered)], 1)
        best = tf.math.top_k(scores, tf.shape(scores)[1])
        return best.values, tf.gather(items, best.indices, batch_dims=1)

    def _without_blocked(self, scores: tf.Tensor) -> tf.Tensor:
        ceilings = tf.where(self._is_blocked()[None, : self.shelf_size], NO_SCORE, tf.float32.max)
        return tf.minimum(scores, pad_columns(ceilings))

    def _without(self, scores: tf.Tensor, barred: Pairs, rows: slice) -> tf.Tensor:
        is_here = (rows.start <= barred.rows) & (barred.rows < rows.stop) & (barred.items < self.shelf_size)
        cells = tf.gather(tf.stack([barred.rows - rows.start, barred.items], 1), tf.where(is_here)[:, 0])
        return tf.tensor_scatter_nd_update(scores, cells, tf.fill(tf.shape(cells)[:1], NO_SCORE))

    def _best_pairs(self, histories: Histories, pairs: Pairs, width: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores and items [rows, width], of `pairs` in the order of their rows."""
        scores = tf.where(
            tf.gather(histories.is_empty, pairs.rows),
            tf.gather(self.popularity.value(), pairs.items),
            self._pair_scores(histories, pairs),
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


def history_status(is_empty: tf.Tensor, known: tf.Tensor, given: tf.Tensor) -> tf.Tensor:
    return tf.where(
        is_empty,
        tf.where(given == 0, "empty_history", "unknown_history"),
        tf.where(known == given, "ok", "skipped_unknown"),
    )


def newest_clicks(clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, count: int) -> tf.Tensor:
    """[histories, count] the end of each `clicks[start:end]`, with UNKNOWN in front."""
    places = ends[:, None] + tf.range(-count, 0)
    return tf.gather(tf.concat([[UNKNOWN], clicks], 0), tf.where(places >= starts[:, None], places + 1, 0))


def rows_of(queries: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda part: tf.gather(part, rows), queries)


def split_lists(lists: tf.Tensor, skip_empty: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """The row and the text of each field of these tab-joined lists. An empty string has no fields."""
    places, fields, _ = tf.raw_ops.StringSplit(input=lists, delimiter=SEPARATOR, skip_empty=skip_empty)
    return tf.cast(places[:, 0], tf.int32), fields


def count_rows(rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, row_count)


def _widened(matrix: tf.Tensor, width: tf.Tensor | int, filler: float) -> tf.Tensor:
    """With at least `width` columns."""
    return tf.pad(matrix, [[0, 0], [0, tf.maximum(width - tf.shape(matrix)[1], 0)]], constant_values=filler)
