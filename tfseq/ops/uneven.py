"""Lists of uneven lengths that lie end to end in one tensor, such as the histories of a request."""

from typing import NamedTuple

import tensorflow as tf

from tfseq.data.indices import UNKNOWN


class LinedUp(NamedTuple):
    """The order in which a loop over steps reads the entries of uneven lists."""

    order: tf.Tensor  # [lists] the longest first
    counts: tf.Tensor  # [steps] how many lists are under way
    places: tf.Tensor  # [entries] of each step's entries, in that order


def line_up(starts: tf.Tensor, ends: tf.Tensor) -> LinedUp:
    """Lines the lists `[start:end]` up to end together. Each joins when its first entry is due.

    So a loop over the steps does work for the sum of their lengths, however uneven those are. All that can be done
    before that loop is done here, since each op inside it costs a request its overhead once a step.
    """
    lengths, order = tf.math.top_k(ends - starts, tf.size(ends))
    remaining = tf.range(tf.maximum(tf.reduce_max(lengths), 0), 0, -1)  # [steps]
    counts = tf.searchsorted(-lengths, -remaining, side="right")
    step_ends = tf.cumsum(counts)
    cells = tf.range(tf.reduce_sum(counts))
    steps = tf.searchsorted(step_ends, cells, side="right")
    rows = cells - tf.gather(step_ends - counts, steps)
    places = tf.gather(tf.gather(ends, order), rows) - tf.gather(remaining, steps)
    return LinedUp(order, counts, places)


def newest(values: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, count: int, filler: float = UNKNOWN) -> tf.Tensor:
    """[lists, count] the end of each `values[start:end]`.

    Args:
        values: [entries] all lists, end to end.
        starts: [lists] the place of each list's first entry.
        ends: [lists] the place after its last.
        count: how many entries to take from each.
        filler: stands in front of a list that has fewer.
    """
    places = ends[:, None] + tf.range(-count, 0)
    padded = tf.pad(values, [[1, 0]], constant_values=filler)
    return tf.gather(padded, tf.where(places >= starts[:, None], places + 1, 0))


def count_rows(rows: tf.Tensor, row_count: tf.Tensor) -> tf.Tensor:
    """[row_count] how often each row is among `rows`."""
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, row_count)


def places_where(mask: tf.Tensor) -> tf.Tensor:
    """The places at which a `mask` of one axis is true."""
    return tf.where(mask)[:, 0]
