"""RARE's recurrent encoders, with the gates of the Keras that its authors ran."""

from typing import Any

import keras
import tensorflow as tf

from tfseq.ops.precision import matmul

_CELLS = {"lstm": keras.layers.LSTMCell, "gru": keras.layers.GRUCell, "rnn": keras.layers.SimpleRNNCell}


def keras2_hard_sigmoid(x: tf.Tensor) -> tf.Tensor:
    """Keras 3's `hard_sigmoid` has another slope."""
    return tf.nn.relu6(1.2 * x + 3.0) * (1 / 6)


class RNN(keras.layers.Layer):
    """An LSTM, GRU or simple RNN with Keras' weights, unrolled.

    It projects all steps' inputs in one product, and never becomes a cuDNN op, which a CPU server could not run.
    """

    def __init__(self, kind: str, units: int, input_width: int, seed: int) -> None:
        super().__init__()
        self._step = {"lstm": self._lstm_step, "gru": self._gru_step, "rnn": self._simple_step}[kind]
        options: dict[str, Any] = {"reset_after": False} if kind == "gru" else {}
        self.cell = _CELLS[kind](
            units,
            kernel_initializer=keras.initializers.GlorotUniform(seed),
            recurrent_initializer=keras.initializers.Orthogonal(seed=seed + 1),
            **options,
        )
        self.cell.build((None, input_width))
        self.built = True

    def states(self, inputs: tf.Tensor, is_read: list[tf.Tensor] | None = None) -> list[tf.Tensor]:
        """The state [batch, units] after each step of `inputs` [steps, batch, width].

        It stays zero through the leading steps where `is_read`, a [batch, 1] for each step, is 0.
        """
        cell, steps = self.cell, inputs.shape[0]
        projected = tf.nn.bias_add(
            matmul(tf.reshape(inputs, [-1, inputs.shape[2]]), cell.kernel.value), cell.bias.value
        )
        kernel, states = tf.convert_to_tensor(cell.recurrent_kernel.value), []
        state = memory = tf.zeros([tf.shape(inputs)[1], cell.units])
        for step, from_input in enumerate(tf.split(projected, steps)):
            state, memory = self._step(from_input, kernel, state, memory)
            if is_read is not None:
                state, memory = state * is_read[step], memory * is_read[step]
            states.append(state)
        return states

    @staticmethod
    def _lstm_step(inputs: tf.Tensor, kernel: tf.Tensor, state: tf.Tensor, memory: tf.Tensor) -> tuple[Any, Any]:
        admit, keep, proposal, show = tf.split(inputs + matmul(state, kernel), 4, axis=1)
        memory = keras2_hard_sigmoid(keep) * memory + keras2_hard_sigmoid(admit) * tf.tanh(proposal)
        return keras2_hard_sigmoid(show) * tf.tanh(memory), memory

    @staticmethod
    def _gru_step(inputs: tf.Tensor, kernel: tf.Tensor, state: tf.Tensor, memory: tf.Tensor) -> tuple[Any, Any]:
        sizes = [2 * state.shape[1], state.shape[1]]
        (for_gates, for_proposal), (gate_kernel, proposal_kernel) = (tf.split(x, sizes, 1) for x in (inputs, kernel))
        keep, reset = tf.split(keras2_hard_sigmoid(for_gates + matmul(state, gate_kernel)), 2, axis=1)
        proposal = tf.tanh(for_proposal + matmul(reset * state, proposal_kernel))
        return proposal + keep * (state - proposal), memory

    @staticmethod
    def _simple_step(inputs: tf.Tensor, kernel: tf.Tensor, state: tf.Tensor, memory: tf.Tensor) -> tuple[Any, Any]:
        return tf.tanh(inputs + matmul(state, kernel)), memory
