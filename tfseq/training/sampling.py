"""Draws negatives inside the graph, at a cost that does not depend on the size of the catalogue."""

import keras
import numpy as np
import tensorflow as tf

from tfseq.ops.devices import INDEX_TYPE
from tfseq.ops.noise import random_bits


class AliasSampler(keras.layers.Layer):
    """Draws index i with probability proportional to `weights[i]`, by Walker's alias method."""

    def __init__(self, weights: np.ndarray, seed: int | None = None) -> None:
        super().__init__()
        self.keep = self.add_weight((len(weights),), keras.initializers.Zeros(), "float32", trainable=False)
        self.alias = self.add_weight((len(weights),), keras.initializers.Zeros(), INDEX_TYPE, trainable=False)
        self.set_odds(weights)
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def set_odds(self, weights: np.ndarray) -> None:
        for variable, values in zip(
            (self.keep, self.alias), _alias_table(np.asarray(weights, np.float64)), strict=True
        ):
            variable.assign(values)

    def draw(self, count: int, seed: int | None = None) -> tf.Tensor:
        """`count` indices, with replacement: fresh ones, or the same for every call with this `seed`."""
        bits = random_bits((2, count), self.seed_generator if seed is None else seed)
        slots = tf.cast(bits[0] % self.keep.shape[0], tf.int32)
        coins = tf.cast(tf.bitwise.right_shift(bits[1], 8), tf.float32) / 2**24
        aliases = tf.cast(tf.gather(self.alias.value, slots), tf.int32)
        return tf.where(coins < tf.gather(self.keep.value, slots), slots, aliases)


def _alias_table(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each equally likely slot: the chance that it yields itself, and what it yields otherwise."""
    shares = weights * len(weights) / weights.sum()
    light, heavy = np.flatnonzero(shares < 1).tolist(), np.flatnonzero(shares >= 1).tolist()
    keep, alias = shares.tolist(), list(range(len(weights)))
    while light and heavy:
        slot, donor = light.pop(), heavy[-1]
        alias[slot] = donor
        keep[donor] -= 1 - keep[slot]
        if keep[donor] < 1:
            light.append(heavy.pop())
    return np.array(keep, np.float32), np.array(alias, INDEX_TYPE)
