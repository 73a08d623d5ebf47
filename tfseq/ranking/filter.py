"""Stage 3: what a row may not be shown. A retriever asks it before it takes the best, so a list is never left short."""

from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.ops.top_k import pad_columns
from tfseq.ops.uneven import count_rows
from tfseq.ranking.candidates import NO_SCORE, Pairs

# One item index a line, after a line of -1: a table cannot be filled from an empty file. An export gets a copy.
BLOCKED_FILE = Path(__file__).with_name("blocked.txt")
# A pair's key is its row times this, plus its item.
_KEYS_PER_ROW = 2**31
_BLOCKED_KEY = -1


class _BlockedLines(tf.lookup.TextFileInitializer):
    # The stock name holds the file's path, which would end up in every export. Nothing public sets it.
    _shared_name = "blocked"


def new_block_list() -> tf.lookup.StaticHashTable:
    """A file of its own, so that a new list can reach older versions without writing their weights again."""
    lines = _BlockedLines(
        str(BLOCKED_FILE),
        key_dtype=tf.int64,
        key_index=tf.lookup.TextFileIndex.WHOLE_LINE,
        value_dtype=tf.int64,
        value_index=tf.lookup.TextFileIndex.LINE_NUMBER,
    )
    return tf.lookup.StaticHashTable(lines, UNKNOWN)


class Filter(NamedTuple):
    """The filters of one request.

    Args:
        block_list: the items that no row is shown.
        item_count: how many items there are.
        barred: further items that single rows are not shown, if a request can have any.
        offsets: [rows or 1, padded items] what rules add to the scores, or empty. Only a chunk of rows has them.
    """

    block_list: tf.lookup.StaticHashTable
    item_count: tf.Variable | int
    barred: Pairs | None = None
    offsets: tf.Tensor | None = None

    def of_rows(self, rows: slice) -> "Filter":
        """For this run of the request's rows alone."""
        return self if self.barred is None else self._replace(barred=self.barred.of_rows(rows))

    def on_shelf(self, scores: tf.Tensor, shelf_size: tf.Variable | int) -> tf.Tensor:
        """`scores` [rows, padded shelf size], with their boosts, and with `NO_SCORE` for what may not be shown."""
        scores = self._with_rules(scores)

        def without_blocked() -> tf.Tensor:
            ceilings = tf.where(self._is_blocked()[None, :shelf_size], NO_SCORE, tf.float32.max)
            return tf.minimum(scores, pad_columns(ceilings))

        # Each pass over the scores is skipped where it can be. The list always holds its line of -1.
        unblocked = tf.cond(self.block_list.size() > 1, without_blocked, lambda: scores)
        barred = self.barred
        if barred is None:
            return unblocked

        def without_barred() -> tf.Tensor:
            cells = tf.stack(barred.where(barred.items < shelf_size), axis=1)
            return tf.tensor_scatter_nd_update(unblocked, cells, tf.fill(tf.shape(cells)[:1], NO_SCORE))

        return tf.cond(tf.size(barred.rows) > 0, without_barred, lambda: unblocked)

    def _with_rules(self, scores: tf.Tensor) -> tf.Tensor:
        offsets = self.offsets
        if offsets is None:
            return scores
        return tf.cond(
            tf.size(offsets) > 0, lambda: with_offsets(scores, offsets[:, : tf.shape(scores)[1]]), lambda: scores
        )

    def with_boosts(self, scores: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """New `scores` [rows, any] of these `items`, with what the rules add to them."""
        offsets = self.offsets
        if offsets is None:
            return scores

        def boosted() -> tf.Tensor:
            row_starts = tf.range(0, tf.size(offsets), tf.shape(offsets)[1])
            return with_offsets(scores, tf.gather(tf.reshape(offsets, [-1]), row_starts[:, None] + items))

        return tf.cond(tf.size(offsets) > 0, boosted, lambda: scores)

    def allowed_places(self, pairs: Pairs) -> tf.Tensor:
        """The places of those `pairs` that may be shown."""
        is_blocked = tf.gather(self._is_blocked(), pairs.items)
        keys = tf.where(is_blocked, tf.constant(_BLOCKED_KEY, tf.int64), _keys_of(pairs))
        refused_keys = tf.constant([_BLOCKED_KEY], tf.int64)
        if self.barred is not None:
            refused_keys = tf.concat([refused_keys, _keys_of(self.barred)], 0)
        return tf.raw_ops.ListDiff(x=keys, y=refused_keys).idx

    def among(self, pairs: Pairs) -> Pairs:
        """Those of `pairs` that may be shown, each once."""
        allowed = pairs.take(self.allowed_places(pairs))
        distinct, numbers = tf.unique(_keys_of(allowed))
        return allowed.take(tf.math.unsorted_segment_min(tf.range(tf.size(numbers)), numbers, tf.size(distinct)))

    def _is_blocked(self) -> tf.Tensor:
        """[items]."""
        lines, _ = self.block_list.export()
        return count_rows(tf.cast(lines, tf.int32), self.item_count) > 0


def with_offsets(scores: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    """Their sum, which is `NO_SCORE` where either is: rounding swallows any real score beside it."""
    return tf.maximum(scores + offsets, NO_SCORE)


def _keys_of(pairs: Pairs) -> tf.Tensor:
    return tf.cast(pairs.rows, tf.int64) * _KEYS_PER_ROW + tf.cast(pairs.items, tf.int64)
