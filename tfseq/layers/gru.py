"""The GRU of the GRU4Rec papers."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfseq.layers.sequence_encoder import SequenceEncoder
from tfseq.ops import precision
from tfseq.ops.noise import dropout

GATES = 3  # update, reset and proposal


def glorot_per_gate(shape: tuple[int, int], gates: int, seed: keras.random.SeedGenerator) -> tf.Tensor:
    """A matrix of `gates` blocks side by side, each Glorot-uniform for its own size.

    Args:
        shape: (inputs, gates * units) of the whole matrix.
        gates: how many blocks it has.
        seed: the source of the draws.
    """
    limit = (6 / (shape[0] + shape[1] / gates)) ** 0.5
    return keras.random.uniform(shape, -limit, limit, seed=seed)


@keras.saving.register_keras_serializable("tfseq")
class SessionGRU(SequenceEncoder):
    """One GRU layer. Its state h is its output.

        z = sigmoid(Wz x + Uz h + bz)      r = sigmoid(Wr x + Ur h + br)
        c = tanh(W x + U (r * h) + b)      h' = (1 - z) * h + z * c

    Args:
        units: the width of h.
        input_width: the width of x. With None there is no W: the input already is [Wz x, Wr x, W x],
            as a row look-up gives it for 1-of-N clicks.
        dropout: the share of h' that is dropped in training. As in the papers' code, the next step
            starts from what is left.
        seed: fixes the weights and the dropout.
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
        self.units = units
        self.state_width = units
        self.input_width = input_width
        self.dropout = dropout
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.kernel = self._add_gates("kernel", input_width, GATES) if input_width else None
        self.gate_kernel = self._add_gates("gate_kernel", units, gates=2)
        self.proposal_kernel = self._add_gates("proposal_kernel", units, gates=1)
        self.bias = self.add_weight((GATES * units,), "zeros", name="bias")
        self.built = True

    def _add_gates(self, name: str, rows: int, gates: int) -> keras.Variable:
        weight = self.add_weight((rows, gates * self.units), "zeros", name=name)
        weight.assign(glorot_per_gate(weight.shape, gates, self.seed_generator))
        return weight

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        """The inputs' part of the three gates: [clicks, input width] to [clicks, 3 * units]."""
        if self.kernel is not None:
            inputs = precision.matmul(inputs, self.kernel)
        return inputs + self.bias

    def step(self, inputs: tf.Tensor, state: tf.Tensor, training: bool = False) -> tf.Tensor:
        for_gates, for_proposal = tf.split(inputs, [2 * self.units, self.units], axis=1)
        gates = tf.sigmoid(for_gates + precision.matmul(state, self.gate_kernel))
        update, reset = tf.split(gates, 2, axis=1)
        proposal = tf.tanh(for_proposal + precision.matmul(reset * state, self.proposal_kernel))
        state += update * (proposal - state)
        if training and self.dropout:
            return dropout(state, self.dropout, self.seed_generator)
        return state

    def get_config(self) -> dict[str, Any]:
        own = {
            "units": self.units,
            "input_width": self.input_width,
            "dropout": self.dropout,
            "seed": self.seed,
        }
        return super().get_config() | own


@keras.saving.register_keras_serializable("tfseq")
class StackedGRU(SequenceEncoder):
    """GRU layers, each of which reads the one below. The state is all of theirs, side by side.

    Args:
        gru_layers: the lowest first.
    """

    def __init__(self, gru_layers: Sequence[SessionGRU], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gru_layers = list(gru_layers)
        self.state_width = sum(self.state_parts())
        self.built = True

    def state_parts(self) -> list[int]:
        return [layer.units for layer in self.gru_layers]

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.gru_layers[0].project(inputs)

    def step(self, inputs: tf.Tensor, state: tf.Tensor, training: bool = False) -> tf.Tensor:
        lowest, *upper = self.gru_layers
        if not upper:
            return lowest.step(inputs, state, training)
        lowest_state, *upper_states = tf.split(state, self.state_parts(), axis=1)
        new_states = [lowest.step(inputs, lowest_state, training)]
        for layer, own_state in zip(upper, upper_states, strict=True):
            new_states.append(layer.step(layer.project(new_states[-1]), own_state, training))
        return tf.concat(new_states, axis=1)

    def read_out(self, states: tf.Tensor, training: bool = False) -> tf.Tensor:
        if len(self.gru_layers) == 1:
            return states
        return states[:, -self.gru_layers[-1].units :]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"gru_layers": [keras.layers.serialize(layer) for layer in self.gru_layers]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"gru_layers": [keras.layers.deserialize(layer) for layer in config["gru_layers"]]})
