"""Exact top-k over a large catalogue, at a fraction of the cost of `tf.math.top_k` on a CPU."""

import tensorflow as tf

from tfseq.ops.rounding import divide_rounding_up, padding_to_multiple

_BLOCK = 32


def padded_size(item_count: int) -> int:
    """How many columns `pad_columns` gives a matrix of so many."""
    return item_count + padding_to_multiple(item_count, _BLOCK)


def pad_columns(matrix: tf.Tensor) -> tf.Tensor:
    """Widens a matrix with a column for each item to what `top_k` needs."""
    if matrix.shape[1] is not None and not matrix.shape[1] % _BLOCK:
        return matrix
    column_count = matrix.shape[1] or tf.shape(matrix)[1]
    return tf.pad(matrix, [[0, 0], [0, padding_to_multiple(column_count, _BLOCK)]])


def top_k(scores: tf.Tensor, k: tf.Tensor, item_count: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """The values and indices [rows, k] that `tf.math.top_k(scores[:, :item_count], k)` gives, ties included.

    The best k scores lie in the k blocks with the highest maxima, and a maximum is cheap to take.

    Args:
        scores: [rows, padded items], as wide as `pad_columns` makes them.
        k: a scalar, at most `item_count`.
        item_count: how many of the columns are not padding.
    """
    block_count = divide_rounding_up(item_count, _BLOCK)
    blocks = tf.reshape(scores, [tf.shape(scores)[0], block_count, _BLOCK])
    # The last block's maximum may be padding, so that block is always searched.
    best_blocks = tf.math.top_k(tf.reduce_max(blocks, axis=2)[:, :-1], tf.minimum(k, block_count - 1)).indices
    searched = tf.pad(tf.sort(best_blocks), [[0, 0], [0, 1]], constant_values=block_count - 1)
    values = tf.reshape(
        tf.gather(blocks, searched, batch_dims=1), [tf.shape(scores)[0], tf.shape(searched)[1] * _BLOCK]
    )
    unpadded_width = tf.shape(values)[1] - padding_to_multiple(item_count, _BLOCK)
    best = tf.math.top_k(values[:, :unpadded_width], k)
    block_starts = tf.gather(searched, best.indices // _BLOCK, batch_dims=1) * _BLOCK
    return best.values, block_starts + best.indices % _BLOCK
