"""Whole-number arithmetic that works alike on Python's integers and on tensors."""

import tensorflow as tf


def divide_rounding_up(count: tf.Tensor | int, size: tf.Tensor | int) -> tf.Tensor | int:
    """How many groups of `size` it takes to hold `count` things."""
    return (count + (size - 1)) // size


def padding_to_multiple(count: tf.Tensor | int, size: int) -> tf.Tensor | int:
    """The least that must be added to `count` to make it a multiple of `size`."""
    return -count % size
