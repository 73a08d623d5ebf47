"""RARE's attention over the states of a history."""

import math
from typing import Any

import keras
from keras import ops

_EPSILON = 1e-7
_MASKED_SCORE = -1e9


@keras.saving.register_keras_serializable("tfseq")
class ContextAttention(keras.layers.Layer):
    """A weighted sum of states [batch, steps, units], giving [batch, units].

    State h_j weighs `a_j / (sum(a) + 1e-7)`, where `a_j = exp(context . tanh(h_j kernel + bias))`.

    Args:
        seed: of its first weights.
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        units = input_shape[-1]
        glorot = keras.initializers.GlorotUniform(self.seed)
        self.kernel = self.add_weight((units, units), glorot, name="kernel")
        self.bias = self.add_weight((units,), "zeros", name="bias")
        self.context = self.add_weight((units,), glorot, name="context")

    def attention(self, states: Any, mask: Any = None) -> Any:
        """The weights [batch, steps]. Steps where `mask` is false get none."""
        scores = ops.sum(ops.tanh(ops.matmul(states, self.kernel) + self.bias) * self.context, axis=-1)
        if mask is not None:
            scores = ops.where(mask, scores, _MASKED_SCORE)
        # As one more step of a softmax, the epsilon gives the same weights and nothing can overflow.
        return ops.softmax(ops.pad(scores, [(0, 0), (0, 1)], constant_values=math.log(_EPSILON)))[:, :-1]

    def call(self, states: Any, mask: Any = None) -> Any:
        """`mask` [batch, steps] is false for padding."""
        return ops.sum(self.attention(states, mask)[..., None] * states, axis=1)

    def compute_mask(self, states: Any, mask: Any) -> None:
        """The steps are summed away."""

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"seed": self.seed}
