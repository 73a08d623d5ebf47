import keras
import numpy as np
import pytest
import tensorflow as tf

from tfseq.training.optimizers import SparseAdagrad


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("momentum", [0.0, 0.4])
@pytest.mark.parametrize("row_wise", [False, True])
def test_updates_equal_a_row_by_row_adagrad(compiled, momentum, row_wise):
    random = np.random.default_rng(0)
    table, dense = random.normal(size=(9, 3)), random.normal(size=(2, 3))
    variables = [keras.Variable(table, dtype="float32", name="table"), keras.Variable(dense, dtype="float32")]
    optimizer = SparseAdagrad(0.1, momentum, row_wise=row_wise)
    optimizer.build(variables)

    def apply(slices, rows, dense_gradient):
        optimizer.apply([tf.IndexedSlices(slices, rows), dense_gradient], variables)

    step = tf.function(apply, jit_compile=True) if compiled else apply
    expected = np.vstack([table, dense])
    sums, velocities = np.zeros_like(expected), np.zeros_like(expected)
    for _ in range(6):
        rows = random.integers(0, 8, 6)  # with repeats, and never row 8
        slices, dense_gradient = random.normal(size=(6, 3)), random.normal(size=(2, 3))
        step(
            tf.constant(slices, tf.float32),
            tf.constant(rows, tf.int32),
            tf.constant(dense_gradient, tf.float32),
        )
        gradients = {row: slices[rows == row].sum(0) for row in rows} | {
            9: dense_gradient[0],
            10: dense_gradient[1],
        }
        for row, gradient in gradients.items():
            sums[row] += np.mean(gradient**2) if row_wise and row < 9 else gradient**2
            velocities[row] = momentum * velocities[row] + 0.1 * gradient / np.sqrt(sums[row] + 1e-6)
            expected[row] -= velocities[row]
    np.testing.assert_allclose(np.vstack([variable.numpy() for variable in variables]), expected, atol=1e-5)


def test_config_round_trip():
    copy = keras.optimizers.deserialize(keras.optimizers.serialize(SparseAdagrad(0.25, 0.3, 1e-9, row_wise=True)))
    assert float(copy.learning_rate) == 0.25
    assert copy.momentum == 0.3
    assert copy.epsilon == 1e-9
    assert copy.row_wise


def test_the_order_of_a_scatter_changes_only_the_rounding():
    """A GPU writes the slices of a row in no fixed order. Shuffling them makes another one lead on a CPU too."""
    random = np.random.default_rng(0)
    rows, slices = random.integers(0, 5, 200, np.int32), random.normal(size=(200, 3)).astype(np.float32)

    def table_after(order):
        table, optimizer = keras.Variable(np.ones((5, 3), np.float32), name="table"), SparseAdagrad(0.1, momentum=0.4)
        for step in range(3):
            optimizer.apply([tf.IndexedSlices(tf.constant(slices[order] + step), tf.constant(rows[order]))], [table])
        return table.numpy()

    np.testing.assert_allclose(table_after(random.permutation(200)), table_after(np.arange(200)), atol=1e-5)
