"""The small network with which both models score a candidate's counts together with its history."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.ops import precision


class CandidateHead(keras.layers.Layer):
    """Two hidden layers. What all of a row's candidates share enters the first through `from_reader`, once a row.

    A subclass says in `call` what the inputs are.

    Args:
        units: of the first layer. The second has half as many.
        scaled: how many features get a mean and a scale.
        width: how many inputs a candidate has.
        reader_width: how many inputs a row has.
        seed: fixes the weights.
    """

    def __init__(self, units: int, scaled: int, width: int, reader_width: int, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.means = self.add_weight((scaled,), "zeros", trainable=False, name="means")
        self.scales = self.add_weight((scaled,), "ones", trainable=False, name="scales")
        self.first = _dense(width, units, seed)
        self.from_reader = _dense(reader_width, units, seed + 1)
        self.second = _dense(units, units // 2, seed + 2)
        self.last = _dense(units // 2, 1, seed + 3)
        self.built = True

    def is_adapted(self) -> bool:
        """Whether it has taken its means and scales from some data."""
        return bool(self.means.numpy().any())

    def _scale_to(self, sample: np.ma.MaskedArray, least_spread: float) -> None:
        """Centres and scales the features. Logs differ in size by orders of magnitude."""
        self.means.assign(sample.mean(axis=0).filled(0))
        self.scales.assign(1 / np.maximum(sample.std(axis=0).filled(1), least_spread))

    def _through(self, inputs: tf.Tensor, reader: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        """[rows, width], from `inputs` [rows * width, any] and `from_reader`'s result [rows, units]."""
        rows = tf.shape(reader)[0]
        units = self.first.units
        hidden = tf.reshape(self.first(inputs), [rows, width, units]) + reader[:, None]
        hidden = tf.nn.relu(self.second(tf.reshape(tf.nn.relu(hidden), [-1, units])))
        return tf.reshape(self.last(hidden), [rows, width])


def _dense(inputs: int, outputs: int, seed: int) -> precision.Dense:
    layer = precision.Dense(outputs, kernel_initializer=keras.initializers.GlorotUniform(seed))
    layer.build((None, inputs))
    return layer
