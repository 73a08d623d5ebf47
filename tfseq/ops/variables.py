"""Variables that a refresh may fill with more rows, without a new graph."""

from typing import Any

import tensorflow as tf


def growing(values: Any) -> tf.Variable:
    values = tf.convert_to_tensor(values)
    return tf.Variable(values, trainable=False, shape=[None, *values.shape[1:]])
