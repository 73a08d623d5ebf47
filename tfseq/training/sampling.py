"""Draws negatives inside the graph, at a cost that does not depend on the size of the catalogue."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.ops.devices import INDEX_TYPE
from tfseq.ops.noise import random_bits

_RANDOM_BITS = 32
# So many of the random bits fit a float32 exactly.
_COIN_BITS = 24


@keras.saving.register_keras_serializable("tfseq")
class AliasSampler(keras.layers.Layer):
    """Draws indices by Walker's alias method. All are equally likely until `set_odds` is called.

    Args:
        size: indices run from 0 to below this.
        seed: fixes the draws.
    """

    def __init__(self, size: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.seed = seed
        self.keep = self.add_weight((size,), keras.initializers.Ones(), "float32", trainable=False)
        self.alias = self.add_weight((size,), keras.initializers.Zeros(), INDEX_TYPE, trainable=False)
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def set_odds(self, weights: np.ndarray) -> None:
        """From now on, index i is drawn in proportion to `weights[i]`."""
        keep, alias = _alias_table(np.asarray(weights, np.float64))
        self.keep.assign(keep)
        self.alias.assign(alias)

    def call(self, *, count: int, seed: int | None = None) -> tf.Tensor:
        """`count` indices, with replacement: fresh ones, or the same for every call with this `seed`."""
        bits = random_bits((2, count), self.seed_generator if seed is None else seed)
        slots = tf.cast(bits[0] % self.size, tf.int32)
        coin_bits = tf.bitwise.right_shift(bits[1], _RANDOM_BITS - _COIN_BITS)
        coins = tf.cast(coin_bits, tf.float32) / 2**_COIN_BITS  # uniform from 0 to below 1
        aliases = tf.cast(tf.gather(self.alias.value, slots), tf.int32)
        return tf.where(coins < tf.gather(self.keep.value, slots), slots, aliases)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size, "seed": self.seed}


def _alias_table(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each equally likely slot: the chance that it yields itself, and what it yields otherwise."""
    shares = weights * len(weights) / weights.sum()
    light = np.flatnonzero(shares < 1).tolist()
    heavy = np.flatnonzero(shares >= 1).tolist()
    keep = shares.tolist()
    alias = list(range(len(weights)))
    while light and heavy:
        slot = light.pop()
        donor = heavy[-1]
        alias[slot] = donor
        keep[donor] -= 1 - keep[slot]
        if keep[donor] < 1:
            light.append(heavy.pop())
    return np.array(keep, np.float32), np.array(alias, INDEX_TYPE)
