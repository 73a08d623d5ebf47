"""Sums of embeddings, in training without ever holding one for each token."""

import tensorflow as tf

from tfseq.ops.rounding import padding_to_multiple

_TOKENS_PER_CHUNK = 4096


def bag_sums(
    embeddings: tf.Tensor, tokens: tf.Tensor, owners: tf.Tensor, bag_count: tf.Tensor, training: bool
) -> tf.Tensor:
    """[bag_count, width] the sum of the embeddings of each bag's tokens.

    Args:
        embeddings: [vocabulary, width].
        tokens: [tokens] rows of `embeddings`.
        owners: [tokens] the bag of each. A token whose owner is negative is left out.
        bag_count: how many bags there are, empty ones included.
        training: whether to work a chunk at a time, in the gradient too. The sums are the same.
    """
    if not training:
        return tf.math.unsorted_segment_sum(tf.gather(embeddings, tokens), owners, bag_count)
    # What is left out goes to one more bag, which is then cut off.
    padding = [[0, padding_to_multiple(tf.size(tokens), _TOKENS_PER_CHUNK)]]
    tokens = tf.pad(tokens, padding, constant_values=0)
    owners = tf.pad(owners, padding, constant_values=-1)
    owners = tf.where(owners < 0, bag_count, owners)

    @tf.custom_gradient
    def sums(table: tf.Tensor) -> tuple:
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return _moved(upstream, owners, tokens, table.shape[0])

        return _moved(table, tokens, owners, bag_count + 1), gradient

    return sums(embeddings)[:-1]


def _moved(rows: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor, target_count: tf.Tensor) -> tf.Tensor:
    """Adds each source's row to its target, a chunk at a time so that the rows on their way stay in the cache."""
    sources = tf.reshape(sources, [-1, _TOKENS_PER_CHUNK])
    targets = tf.reshape(targets, [-1, _TOKENS_PER_CHUNK])

    def add_chunk(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        moving = tf.gather(rows, tf.gather(sources, index))
        return index + 1, tf.tensor_scatter_nd_add(total, tf.gather(targets, index)[:, None], moving)

    start = (0, tf.zeros([target_count, rows.shape[1]]))
    return tf.while_loop(lambda index, _: index < tf.shape(sources)[0], add_chunk, start, parallel_iterations=1)[1]
