"""The rule `max_per`: going down a row's ranking, an item is skipped once enough of those above share its value."""

from typing import NamedTuple

import tensorflow as tf

from tfseq.ops.top_k import top_k
from tfseq.ops.uneven import count_rows
from tfseq.ranking import select
from tfseq.ranking.candidates import NO_SCORE, Candidates

# A search with caps first looks at so many more items than it needs. Each later round takes twice as many as the last.
SPARE_ITEMS = 64
_MOST_ITEMS_PER_ROUND = 1024


class Caps(NamedTuple):
    """Equally many rules `max_per` for each row."""

    columns: tf.Tensor  # [rows, caps]
    limits: tf.Tensor  # [rows, caps] at least 1

    def take(self, rows: tf.Tensor) -> "Caps":
        return Caps(tf.gather(self.columns, rows), tf.gather(self.limits, rows))


class Ranking(NamedTuple):
    """Each row's order of all the items that it may be shown."""

    best: Candidates  # its start, with the final scores
    scores: tf.Tensor  # [rows, padded size] which order the rest
    size: tf.Tensor  # how many of those columns are items
    lowering: tf.Tensor  # [rows, 1] by how much the rest's final scores are lower


def capped(groups: tf.Tensor, ranking: Ranking, caps: Caps, k: tf.Tensor) -> Candidates:
    """The start of `ranking` without the items that are skipped, as wide as its `best`.

    A row that is left with fewer than its `k` is searched again without the values that are used up. Each such round
    adds an item or ends the search, and looks at no item twice.

    Args:
        groups: [columns, padded items] as `AttributeIndex` has them.
        k: [rows].
    """
    width = tf.shape(ranking.best.scores)[1]
    lowest = ranking.best.scores[:, -1:]

    def short_among(rows: tf.Tensor, kept: Candidates, seen: Candidates) -> tf.Tensor:
        counts = tf.reduce_sum(tf.cast(kept.scores > NO_SCORE, tf.int32), axis=1)
        is_short = (counts < tf.gather(k, rows)) & (seen.scores[:, -1] > NO_SCORE)
        return tf.gather(rows, tf.where(is_short)[:, 0])

    def search_again(kept: Candidates, rows: tf.Tensor, count: tf.Tensor) -> tuple[Candidates, tf.Tensor, tf.Tensor]:
        own = Candidates(*(tf.gather(part, rows) for part in kept))
        own_caps = caps.take(rows)
        scores = _without_used_up(groups, tf.gather(ranking.scores, rows), own, own_caps)
        more = Candidates(*top_k(scores, tf.minimum(count, ranking.size), ranking.size))
        lowered = tf.minimum(more.scores - tf.gather(ranking.lowering, rows), tf.gather(lowest, rows))
        more = more._replace(scores=tf.where(more.scores > NO_SCORE, lowered, NO_SCORE))
        both = Candidates(*(tf.concat(parts, axis=1) for parts in zip(own, more, strict=True)))
        own = select.to_width(_within_caps(groups, both, own_caps), width)
        updated = (tf.tensor_scatter_nd_update(old, rows[:, None], new) for old, new in zip(kept, own, strict=True))
        return Candidates(*updated), short_among(rows, own, more), tf.minimum(2 * count, _MOST_ITEMS_PER_ROUND)

    first = _within_caps(groups, ranking.best, caps)
    start = (first, short_among(tf.range(tf.size(k)), first, ranking.best), tf.constant(2 * SPARE_ITEMS))
    matrix = tf.TensorShape([None, None])
    shapes = (Candidates(matrix, matrix), tf.TensorShape([None]), tf.TensorShape([]))
    kept, _, _ = tf.while_loop(lambda _, rows, __: tf.size(rows) > 0, search_again, start, shapes)
    return kept


def _groups_of(groups: tf.Tensor, caps: Caps, items: tf.Tensor) -> tf.Tensor:
    """[rows, caps, count] for `items` [rows, count]."""
    return tf.gather(tf.reshape(groups, [-1]), caps.columns[:, :, None] * tf.shape(groups)[1] + items[:, None])


def _within_caps(groups: tf.Tensor, found: Candidates, caps: Caps) -> Candidates:
    """`found` without the items that are skipped, and with empty places at its end."""
    count = tf.shape(found.items, tf.int64)[1]
    # In the order of these keys, each group's items lie together, the best first.
    group_keys = tf.cast(_groups_of(groups, caps, found.items), tf.int64) * count
    keys = group_keys + tf.range(count)
    order = tf.math.top_k(-keys, tf.shape(keys)[2])
    places = tf.searchsorted(-order.values, keys)
    group_starts = tf.searchsorted(-order.values, group_keys)
    is_item = found.scores > NO_SCORE

    def guess_again(is_kept: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        in_order = tf.gather(tf.cast(is_kept, tf.int32), order.indices, batch_dims=1)
        before = tf.cumsum(in_order, axis=2, exclusive=True)
        rivals = tf.gather(before, places, batch_dims=2) - tf.gather(before, group_starts, batch_dims=2)
        fits = is_item & tf.reduce_all(rivals < caps.limits[:, :, None], axis=1)
        return fits, (tf.shape(caps.limits)[1] > 1) & tf.reduce_any(fits != is_kept)

    # An item that one cap skips does not count for another. Each guess is right further down than the last, and a few
    # guesses cost far less than a step for each item.
    shapes = (tf.TensorShape([None, None]), tf.TensorShape([]))
    is_kept, _ = tf.while_loop(lambda _, is_unsure: is_unsure, guess_again, (is_item, tf.constant(True)), shapes)
    best = tf.math.top_k(tf.where(is_kept, found.scores, NO_SCORE), tf.shape(found.scores)[1])
    return Candidates(best.values, tf.gather(found.items, best.indices, batch_dims=1))


def _without_used_up(groups: tf.Tensor, scores: tf.Tensor, kept: Candidates, caps: Caps) -> tf.Tensor:
    """`scores` [rows, padded size], with `NO_SCORE` for the `kept` items and for all whose value has no room left."""
    is_item = kept.scores > NO_SCORE
    width = tf.shape(scores)[1]
    cap_count = tf.size(caps.columns)
    # A group is named by its first item, so these items' groups are all below `width`.
    offsets = tf.reshape(tf.range(cap_count) * width, tf.shape(caps.columns))[:, :, None]
    cells = tf.where(is_item[:, None], offsets + _groups_of(groups, caps, kept.items), -1)
    counts = count_rows(tf.reshape(cells, [-1]), cap_count * width)
    rivals = tf.gather(counts, offsets + tf.gather(groups, caps.columns)[:, :, :width])
    scores = tf.where(tf.reduce_all(rivals < caps.limits[:, :, None], axis=1), scores, NO_SCORE)
    places = tf.cast(tf.where(is_item), tf.int32)
    kept_cells = tf.stack([places[:, 0], tf.gather_nd(kept.items, places)], axis=1)
    return tf.tensor_scatter_nd_update(scores, kept_cells, tf.fill(tf.shape(places)[:1], NO_SCORE))
