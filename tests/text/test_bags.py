import numpy as np
import pytest
import tensorflow as tf

from tfseq.ops.bags import bag_sums


@pytest.mark.parametrize("count", [0, 7, 9000])
def test_sums_and_gradients_are_those_of_a_count_matrix(count):
    random = np.random.default_rng(0)
    tokens, owners = random.integers(0, 6, count, np.int32), random.integers(-1, 4, count, np.int32)
    counts = np.zeros((5, 6))
    np.add.at(counts, (owners, tokens), 1)
    table, pull = tf.constant(random.normal(size=(6, 3)), tf.float32), random.normal(size=(4, 3)).astype(np.float32)
    with tf.GradientTape() as tape:
        tape.watch(table)
        sums = bag_sums(table, tf.constant(tokens), tf.constant(owners), tf.constant(4), training=True)
    np.testing.assert_allclose(sums, counts[:4] @ table.numpy(), atol=0.02)
    np.testing.assert_allclose(tape.gradient(sums, table, tf.constant(pull)), counts[:4].T @ pull, atol=0.02)
