"""The small network with which both models score a candidate's counts together with its history."""

import keras
import numpy as np
import tensorflow as tf

from tfseq.ops import precision


class CandidateHead(keras.layers.Layer):
    """Two hidden layers. What all of a row's candidates share enters the first through `from_reader`, once a row.

    Args:
        scaled: how many features get a mean and a scale.
        width: how many inputs a candidate has.
    """

    def __init__(self, units: int, scaled: int, width: int, reader_width: int, seed: int) -> None:
        super().__init__()
        self.means = self.add_weight((scaled,), "zeros", trainable=False, name="means")
        self.scales = self.add_weight((scaled,), "ones", trainable=False, name="scales")
        widths = [(width, units), (reader_width, units), (units, units // 2), (units // 2, 1)]
        self.first, self.from_reader, self.second, self.last = (
            precision.Dense(outputs, kernel_initializer=keras.initializers.GlorotUniform(seed + number))
            for number, (_, outputs) in enumerate(widths)
        )
        for layer, (inputs, _) in zip((self.first, self.from_reader, self.second, self.last), widths, strict=True):
            layer.build((None, inputs))
        self.built = True

    def is_adapted(self) -> bool:
        return bool(self.means.numpy().any())

    def _scale_to(self, sample: np.ma.MaskedArray, least_spread: float) -> None:
        """Centres and scales the features. Logs differ in size by orders of magnitude."""
        self.means.assign(sample.mean(axis=0).filled(0))
        self.scales.assign(1 / np.maximum(sample.std(axis=0).filled(1), least_spread))

    def _through(self, inputs: tf.Tensor, reader: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        """[rows, width], from `inputs` [rows * width, any] and `from_reader`'s result [rows, units]."""
        rows, units = tf.shape(reader)[0], self.first.units
        hidden = tf.reshape(self.first(inputs), [rows, width, units]) + reader[:, None]
        hidden = tf.nn.relu(self.second(tf.reshape(tf.nn.relu(hidden), [-1, units])))
        return tf.reshape(self.last(hidden), [rows, width])
