"""Scores lists of uneven lengths with dense arithmetic."""

from collections.abc import Callable

import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.ops.chunks import in_chunks
from tfseq.ops.rounding import divide_rounding_up

PAIRS_PER_CHUNK = 8192
_MAX_WIDTH = 128


def in_tiles(counts: tf.Tensor, score: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """[entries] a score for each entry of lists that lie end to end.

    The lists are cut into tiles of one width, so that the work follows their total length.

    Args:
        counts: [rows] the length of each row's list.
        score: from some tiles' rows [tiles] and their entries' places [tiles, width] to scores [tiles, width].
    """
    ends = tf.cumsum(counts)
    longest = tf.maximum(tf.reduce_max(counts), 1)
    tiles_of_longest = divide_rounding_up(longest, _MAX_WIDTH)
    width = divide_rounding_up(longest, tiles_of_longest)
    tiles = tf.ragged.range(ends - counts, ends, width, row_splits_dtype=tf.int32)
    rows = tiles.value_rowids()  # [tiles]
    places = tiles.values[:, None] + tf.range(width)  # [tiles, width]
    places = tf.where(places < tf.gather(ends, rows)[:, None], places, UNKNOWN)

    def score_chunk(part: slice) -> list[tf.Tensor]:
        return [tf.reshape(score(rows[part], tf.maximum(places[part], 0)), [-1])]

    [scores] = in_chunks(tf.size(rows), PAIRS_PER_CHUNK // width, score_chunk, [tf.float32])
    return tf.math.unsorted_segment_sum(scores, tf.reshape(places, [-1]), tf.reduce_sum(counts))
