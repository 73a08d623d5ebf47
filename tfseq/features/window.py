"""A history as the re-ranking head sees it."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.features.events import Events

# So many of a history's newest events.
WINDOW = 20
# [WINDOW] how many events come after each place.
AGES = np.arange(WINDOW, dtype=np.float32)[::-1]


class Session(NamedTuple):
    query: tf.Tensor  # [rows, width]
    window: Events  # [rows, WINDOW] oldest first, with NO_EVENT in front
    goals: tf.Tensor  # [rows]


class Places(NamedTuple):
    """Marks of a window's places, each 0 or 1 [rows, WINDOW]."""

    is_click: tf.Tensor
    is_last_item: tf.Tensor  # it holds the item of the last click
    is_newest: tf.Tensor  # no later click is on its item

    @classmethod
    def of(cls, items: tf.Tensor) -> "Places":
        is_click = tf.cast(items != UNKNOWN, tf.float32)
        is_same = tf.cast(items[:, :, None] == items[:, None], tf.float32)  # [rows, WINDOW, WINDOW]
        later_repeats = tf.reduce_sum(is_same * (AGES[:, None] > AGES), axis=2)
        return cls(is_click, is_same[:, -1], is_click * tf.nn.relu(1 - later_repeats))


def means_by(weights: tf.Tensor) -> tf.Tensor:
    """`weights` [rows, kinds, WINDOW] scaled to sum to 1 for each kind, or left at 0."""
    return tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=2, keepdims=True))
