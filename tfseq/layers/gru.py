"""The GRU of the GRU4Rec papers."""

from typing import Any

import keras
import tensorflow as tf

from tfseq.ops import precision
from tfseq.ops.noise import dropout


def glorot_per_gate(shape: tuple[int, int], gates: int, seed: keras.random.SeedGenerator) -> tf.Tensor:
    """A matrix of `gates` blocks side by side, each Glorot-uniform for its own size."""
    limit = (6 / (shape[0] + shape[1] / gates)) ** 0.5
    return keras.random.uniform(shape, -limit, limit, seed=seed)


@keras.saving.register_keras_serializable("tfseq")
class SessionGRU(keras.layers.Layer):
    """A GRU over lanes, whose state is zeroed wherever a session starts.

        z = sigmoid(Wz x + Uz h + bz)      r = sigmoid(Wr x + Ur h + br)
        c = tanh(W x + U (r * h) + b)      h' = (1 - z) * h + z * c

    Args:
        input_width: the width of x. With None there is no W: the input already is [Wz x, Wr x, W x],
            as a row look-up gives it for 1-of-N clicks.
        dropout: the share of h' that is dropped in training. As in the papers' code, the next step
            starts from what is left.
    """

    def __init__(
        self,
        units: int,
        input_width: int | None,
        dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.input_width, self.dropout, self.seed = units, input_width, dropout, seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.kernel = self._add_gates("kernel", input_width, gates=3) if input_width else None
        self.gate_kernel = self._add_gates("gate_kernel", units, gates=2)
        self.proposal_kernel = self._add_gates("proposal_kernel", units, gates=1)
        self.bias = self.add_weight((3 * units,), "zeros", name="bias")
        self.built = True

    def _add_gates(self, name: str, rows: int, gates: int) -> keras.Variable:
        weight = self.add_weight((rows, gates * self.units), "zeros", name=name)
        weight.assign(glorot_per_gate(weight.shape, gates, self.seed_generator))
        return weight

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        """The inputs' part of the three gates: [clicks, input width] to [clicks, 3 * units]."""
        return (inputs if self.kernel is None else precision.matmul(inputs, self.kernel)) + self.bias

    def unfold(self, inputs: tf.Tensor, first_states: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        """The state after each of `inputs`, which come step by step: in each, one for the first `counts[step]` rows.

        The counts never fall. A row starts from its `first_states` when it joins.
        """
        steps, width = tf.size(counts), tf.TensorShape([None, self.units])
        projected, joining = (
            tf.TensorArray(tf.float32, steps, infer_shape=False, element_shape=[None, part.shape[1]]).split(part, sizes)
            for part, sizes in (
                (self.project(inputs), counts),
                (first_states[: tf.reduce_max(tf.pad(counts, [[0, 1]]))], counts - tf.pad(counts, [[1, 0]])[:-1]),
            )
        )

        def read_one_click(step: tf.Tensor, state: tf.Tensor, states: tf.TensorArray) -> tuple:
            state = self.step(projected.read(step), tf.concat([state, joining.read(step)], 0))
            return step + 1, state, states.write(step, state)

        start = (
            0,
            tf.zeros([0, self.units]),
            tf.TensorArray(tf.float32, steps, infer_shape=False, element_shape=width),
        )
        shapes = (tf.TensorShape([]), width, tf.TensorShape(None))
        return tf.while_loop(lambda step, *_: step < steps, read_one_click, start, shapes)[2].concat()

    def step(self, projected: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """The state [lanes, units] after one more click, given as `project` returns it."""
        for_gates, for_proposal = tf.split(projected, [2 * self.units, self.units], axis=1)
        update, reset = tf.split(tf.sigmoid(for_gates + precision.matmul(state, self.gate_kernel)), 2, axis=1)
        proposal = tf.tanh(for_proposal + precision.matmul(reset * state, self.proposal_kernel))
        return state + update * (proposal - state)

    def call(self, inputs: tf.Tensor, state: tf.Tensor, is_start: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The state after each click [steps * lanes, units].

        Args:
            inputs: [steps * lanes, width], step by step.
            state: [lanes, units], before the first step.
            is_start: [steps, lanes].
        """
        states = []
        for step, projected in enumerate(tf.split(self.project(inputs), is_start.shape[0])):
            state = self.step(projected, tf.where(is_start[step, :, None], 0.0, state))
            if training and self.dropout:
                state = dropout(state, self.dropout, self.seed_generator)
            states.append(state)
        return tf.concat(states, 0)

    def get_config(self) -> dict[str, Any]:
        own = {
            "units": self.units,
            "input_width": self.input_width,
            "dropout": self.dropout,
            "seed": self.seed,
        }
        return super().get_config() | own
