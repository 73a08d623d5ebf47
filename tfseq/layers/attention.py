"""RARE's attention over the states of a history."""

import math
from typing import Any

import keras
from keras import ops

_EPSILON = 1e-7


@keras.saving.register_keras_serializable("tfseq")
class ContextAttention(keras.layers.Layer):
    """A weighted sum of states [batch, steps, units], giving [batch, units].

    State h_j weighs `a_j / (sum(a) + 1e-7)`, where `a_j = exp(context . tanh(h_j kernel + bias))`.
    """

    def build(self, input_shape: tuple[Any, ...]) -> None:
        units = input_shape[-1]
        self.kernel = self.add_weight((units, units), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((units,), "zeros", name="bias")
        self.context = self.add_weight((units,), "glorot_uniform", name="context")

    def attention(self, states: Any) -> Any:
        """The weights [batch, steps]."""
        scores = ops.sum(ops.tanh(ops.matmul(states, self.kernel) + self.bias) * self.context, axis=-1)
        # As one more step of a softmax, the epsilon gives the same weights and nothing can overflow.
        return ops.softmax(ops.pad(scores, [(0, 0), (0, 1)], constant_values=math.log(_EPSILON)))[:, :-1]

    def call(self, states: Any) -> Any:
        return ops.sum(self.attention(states)[..., None] * states, axis=1)
