"""Mixed precision for training. Only matrix products narrow, so weights, losses and exports stay in float32."""

import contextlib
import contextvars
from collections.abc import Iterator

import keras
import tensorflow as tf

_is_mixed = contextvars.ContextVar("is_mixed", default=False)


@contextlib.contextmanager
def mixed(is_on: bool) -> Iterator[None]:
    """Products that are traced in here run in bfloat16, which has float32's range and so needs no loss scaling."""
    before = _is_mixed.set(is_on)
    try:
        yield
    finally:
        _is_mixed.reset(before)


def matmul(left: tf.Tensor, right: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """As `tf.matmul`. Inside `mixed` it multiplies in bfloat16, and still returns float32."""
    if not _is_mixed.get():
        return tf.matmul(left, right, transpose_b=transpose_b)
    narrow = (tf.cast(tf.convert_to_tensor(each), tf.bfloat16) for each in (left, right))
    return tf.cast(tf.matmul(*narrow, transpose_b=transpose_b), tf.float32)


class Dense(keras.layers.Dense):
    """Keras' dense layer, whose product follows `mixed`."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if not _is_mixed.get():
            return super().call(inputs)
        return self.activation(matmul(inputs, self.kernel) + self.bias)
