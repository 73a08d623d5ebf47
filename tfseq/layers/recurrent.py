"""RARE's recurrent encoders, with the gates of the Keras that its authors ran."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseq.ops.precision import matmul

_CELLS = {"lstm": keras.layers.LSTMCell, "gru": keras.layers.GRUCell, "rnn": keras.layers.SimpleRNNCell}


class _Carried(NamedTuple):
    """What passes from step to step, each [batch, units]. Only an LSTM uses `memory`."""

    state: tf.Tensor
    memory: tf.Tensor


def keras2_hard_sigmoid(x: tf.Tensor) -> tf.Tensor:
    """`0.2 x + 0.5`, clipped to lie between 0 and 1. Keras 3's `hard_sigmoid` has another slope."""
    return tf.nn.relu6(1.2 * x + 3.0) * (1 / 6)


@keras.saving.register_keras_serializable("tfseq")
class RNN(keras.layers.Layer):
    """An LSTM, GRU or simple RNN with Keras' weights, unrolled.

    It projects all steps' inputs in one product, and never becomes a cuDNN op, which a CPU server could not run.

    Args:
        kind: `lstm`, `gru` or `rnn`.
        units: the width of its state.
        input_width: the width of each step's input.
        seed: of its first weights.
        return_sequences: whether it gives the state after every step, or only after the last.
    """

    def __init__(
        self, kind: str, units: int, input_width: int, seed: int = 0, return_sequences: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kind = kind
        self.units = units
        self.input_width = input_width
        self.seed = seed
        self.return_sequences = return_sequences
        options: dict[str, Any] = {"reset_after": False} if kind == "gru" else {}
        self.cell = _CELLS[kind](
            units,
            kernel_initializer=keras.initializers.GlorotUniform(seed),
            recurrent_initializer=keras.initializers.Orthogonal(seed=seed + 1),
            **options,
        )
        self.cell.build((None, input_width))
        self.built = True

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """[batch, steps, units] with `return_sequences`, and otherwise [batch, units].

        Args:
            inputs: [batch, steps, input_width], with a fixed number of steps.
            mask: [batch, steps], false for the padding in front. The state is zero after such a step.
        """
        by_step = tf.reshape(tf.transpose(inputs, [1, 0, 2]), [-1, self.input_width])  # [steps * batch, input_width]
        projected = tf.nn.bias_add(matmul(by_step, self.cell.kernel.value), self.cell.bias.value)
        kernel = tf.convert_to_tensor(self.cell.recurrent_kernel.value)
        step_weights = None if mask is None else tf.unstack(tf.cast(mask, inputs.dtype)[..., None], axis=1)
        zeros = tf.zeros([tf.shape(inputs)[0], self.units])
        carried = _Carried(zeros, zeros)
        states = []
        for step, from_input in enumerate(tf.split(projected, inputs.shape[1])):
            carried = _STEPS[self.kind](from_input, kernel, carried)
            if step_weights is not None:
                carried = _Carried(carried.state * step_weights[step], carried.memory * step_weights[step])
            states.append(carried.state)
        return tf.stack(states, 1) if self.return_sequences else states[-1]

    def compute_mask(self, inputs: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor | None:
        return mask if self.return_sequences else None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "kind": self.kind,
            "units": self.units,
            "input_width": self.input_width,
            "seed": self.seed,
            "return_sequences": self.return_sequences,
        }


def _lstm_step(from_input: tf.Tensor, kernel: tf.Tensor, carried: _Carried) -> _Carried:
    admit, keep, proposal, show = tf.split(from_input + matmul(carried.state, kernel), 4, axis=1)
    memory = keras2_hard_sigmoid(keep) * carried.memory + keras2_hard_sigmoid(admit) * tf.tanh(proposal)
    return _Carried(keras2_hard_sigmoid(show) * tf.tanh(memory), memory)


def _gru_step(from_input: tf.Tensor, kernel: tf.Tensor, carried: _Carried) -> _Carried:
    state = carried.state
    sizes = [2 * state.shape[1], state.shape[1]]
    for_gates, for_proposal = tf.split(from_input, sizes, axis=1)
    gate_kernel, proposal_kernel = tf.split(kernel, sizes, axis=1)
    keep, reset = tf.split(keras2_hard_sigmoid(for_gates + matmul(state, gate_kernel)), 2, axis=1)
    proposal = tf.tanh(for_proposal + matmul(reset * state, proposal_kernel))
    return carried._replace(state=proposal + keep * (state - proposal))


def _simple_step(from_input: tf.Tensor, kernel: tf.Tensor, carried: _Carried) -> _Carried:
    return carried._replace(state=tf.tanh(from_input + matmul(carried.state, kernel)))


_STEPS = {"lstm": _lstm_step, "gru": _gru_step, "rnn": _simple_step}
