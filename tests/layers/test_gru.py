import keras
import numpy as np
from scipy.special import expit

from tfseq.layers.gru import SessionGRU, StackedGRU

UNITS = 4


def randomised_layer():
    layer = SessionGRU(UNITS, input_width=3)
    random = np.random.default_rng(0)
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])
    return layer


def test_cell_equals_the_papers_equations():
    layer, random = randomised_layer(), np.random.default_rng(1)
    inputs, start = random.normal(size=(5, 2, 3)), random.normal(size=(2, UNITS))
    is_start = np.array([[0, 1], [0, 0], [1, 0], [0, 0], [0, 1]], bool)
    (wz, wr, w), (bz, br, b) = np.split(layer.kernel.numpy(), 3, 1), np.split(layer.bias.numpy(), 3)
    (uz, ur), u = np.split(layer.gate_kernel.numpy(), 2, 1), layer.proposal_kernel.numpy()
    expected = np.zeros((5, 2, UNITS))
    for lane, h in enumerate(start):
        for step, x in enumerate(inputs[:, lane]):
            h = h * 0 if is_start[step, lane] else h
            z, r = expit(x @ wz + h @ uz + bz), expit(x @ wr + h @ ur + br)
            h = expected[step, lane] = (1 - z) * h + z * np.tanh(x @ w + (r * h) @ u + b)
    actual, _ = layer(inputs.reshape(10, 3), start, is_start)
    np.testing.assert_allclose(actual, expected.reshape(10, UNITS), atol=1e-5)


def test_a_stack_feeds_each_layer_the_outputs_of_the_one_below_and_survives_its_config():
    lower = SessionGRU(5, 3, seed=0)
    upper = SessionGRU(2, 5, seed=1)
    inputs = np.random.default_rng(0).normal(size=(6, 3))
    is_start = np.array([[1, 1], [0, 1], [0, 0]], bool)
    expected, _ = upper(lower(inputs, np.zeros((2, 5)), is_start)[0], np.zeros((2, 2)), is_start)
    stack = keras.layers.deserialize(keras.layers.serialize(StackedGRU([lower, upper])))
    np.testing.assert_allclose(stack(inputs, np.zeros((2, 7)), is_start)[0], expected, atol=1e-6)


def test_each_gate_matrix_is_glorot_uniform_for_its_own_size():
    layer = SessionGRU(100, input_width=50, seed=0)
    for weight, fans in [(layer.kernel, 150), (layer.gate_kernel, 200), (layer.proposal_kernel, 200)]:
        np.testing.assert_allclose(np.abs(weight.numpy()).max(), np.sqrt(6 / fans), rtol=0.01)


def test_config_round_trip():
    layer = SessionGRU(5, None, dropout=0.2, seed=3)
    copy = keras.layers.deserialize(keras.layers.serialize(layer))
    assert copy.units == 5
    assert copy.input_width is None
    assert copy.dropout == 0.2
    np.testing.assert_array_equal(copy.gate_kernel, layer.gate_kernel)
