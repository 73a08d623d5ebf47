"""Randomness for the inside of a compiled loop.

TensorFlow's generators cost more under XLA on a CPU than the rest of a training step. Dropout and
sampling need far less, so these hash a counter, which fuses with the arithmetic around it.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf


def random_bits(shape: Sequence[int], seed: keras.random.SeedGenerator | int) -> tf.Tensor:
    """Uniform uint32 values: fresh ones from a generator, the same each time from a number."""
    state = tf.cast(seed.next() if isinstance(seed, keras.random.SeedGenerator) else [seed, 0], tf.uint32)
    key = _mix(_mix(state[0]) + state[1])
    places = tf.cast(tf.reshape(tf.range(tf.reduce_prod(shape)), shape), tf.uint32)
    return _mix(_mix(places + key) ^ key)


def is_kept(shape: Sequence[int], rate: float, seed: keras.random.SeedGenerator) -> tf.Tensor:
    """A mask of which a share `rate` is false."""
    return random_bits(shape, seed) >= tf.constant(int(rate * 2**32), tf.uint32)


def dropout(inputs: tf.Tensor, rate: float, seed: keras.random.SeedGenerator) -> tf.Tensor:
    """Zeroes a share `rate` of `inputs`, and scales up the rest so that the mean stays."""
    return inputs * tf.where(is_kept(inputs.shape, rate, seed), tf.constant(1 / (1 - rate), inputs.dtype), 0)


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """A bijection in which each input bit flips about half of the output bits (MurmurHash3's constants)."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ tf.bitwise.right_shift(bits, shift)) * tf.constant(factor, tf.uint32)
    return bits ^ tf.bitwise.right_shift(bits, 16)
