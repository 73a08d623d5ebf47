"""Sums of embeddings, in training without ever holding one for each token."""

import tensorflow as tf

_TOKENS_PER_CHUNK = 4096


def bag_sums(
    embeddings: tf.Tensor, tokens: tf.Tensor, owners: tf.Tensor, bag_count: tf.Tensor, training: bool
) -> tf.Tensor:
    """[bag_count, width] the sum over each bag's `tokens`. A token whose owner is negative is left out."""
    if not training:
        return tf.math.unsorted_segment_sum(tf.gather(embeddings, tokens), owners, bag_count)
    # What is left out goes to one more bag, which is then cut off.
    padding = [[0, -tf.size(tokens) % _TOKENS_PER_CHUNK]]
    tokens, owners = (tf.pad(part, padding, constant_values=filler) for part, filler in ((tokens, 0), (owners, -1)))
    owners = tf.where(owners < 0, bag_count, owners)

    @tf.custom_gradient
    def sums(table: tf.Tensor) -> tuple:
        return _moved(table, tokens, owners, bag_count + 1), lambda pull: _moved(pull, owners, tokens, table.shape[0])

    return sums(embeddings)[:-1]


def _moved(rows: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor, target_count: tf.Tensor) -> tf.Tensor:
    """Adds each source's row to its target, a chunk at a time so that the rows on their way stay in the cache."""
    sources, targets = (tf.reshape(part, [-1, _TOKENS_PER_CHUNK]) for part in (sources, targets))

    def add_chunk(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        moving = tf.gather(rows, tf.gather(sources, index))
        return index + 1, tf.tensor_scatter_nd_add(total, tf.gather(targets, index)[:, None], moving)

    start = (0, tf.zeros([target_count, rows.shape[1]]))
    return tf.while_loop(lambda index, _: index < tf.shape(sources)[0], add_chunk, start, parallel_iterations=1)[1]
