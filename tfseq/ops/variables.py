"""The variables of a scorer. Unlike constants, they are stored beside an export's graph and not in it."""

from typing import Any

import tensorflow as tf


def fixed(values: Any) -> tf.Variable:
    """A variable that keeps the shape of `values`."""
    return tf.Variable(values, trainable=False)


def growing(values: Any) -> tf.Variable:
    """A variable that a refresh may fill with more rows, without a new graph."""
    values = tf.convert_to_tensor(values)
    return tf.Variable(values, trainable=False, shape=[None, *values.shape[1:]])
