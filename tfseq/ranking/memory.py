"""What the state of `step` remembers, and how that lies in a row of float32 numbers."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.data.event_types import NO_TYPE
from tfseq.data.indices import UNKNOWN
from tfseq.data.vocabulary import Vocabulary
from tfseq.features.events import NO_PAUSE, Events

# A float32 cannot hold a Unix time. So it is kept as whole spans of so many seconds, and the rest.
_SPAN_SECONDS = 65_536.0


class Memory(NamedTuple):
    window: Events  # [rows, window]
    last_times: tf.Tensor  # [rows] float64 seconds; NaN if not known
    model_states: tf.Tensor  # [rows, state width]


class MemoryLayout:
    """Each part is shifted so that all zeros are a history's start. A part that the model does not take is left out.

    Args:
        window: how many events are kept.
        state_width: of the model's own numbers.
    """

    def __init__(self, window: int, state_width: int, vocabulary: Vocabulary) -> None:
        self.window = window
        self._item_count = len(vocabulary)
        self._widths = {"items": window}
        if vocabulary.type_names:
            self._widths["types"] = window
        if vocabulary.spans_visits:
            self._widths |= {"pauses": window, "last_time": 2}
        self._widths["model"] = state_width
        self.width = sum(self._widths.values())

    def packed(self, memory: Memory) -> tf.Tensor:
        """[rows, width]."""
        spans = tf.floor(memory.last_times / _SPAN_SECONDS)
        last_time = tf.stack([spans + 1, memory.last_times - spans * _SPAN_SECONDS], axis=1)
        parts = {
            "items": memory.window.items - UNKNOWN,
            "types": memory.window.types - NO_TYPE,
            "pauses": memory.window.pauses - NO_PAUSE,
            "last_time": tf.where(tf.math.is_nan(last_time), tf.zeros_like(last_time), last_time),
            "model": memory.model_states,
        }
        numbers = tf.concat([tf.cast(parts[name], tf.float32) for name in self._widths], axis=1)
        return tf.ensure_shape(numbers, [None, self.width])

    def unpacked(self, numbers: tf.Tensor) -> Memory:
        """From any finite `numbers` [rows, width]: a caller may have forged them."""
        parts = dict(zip(self._widths, tf.split(numbers, list(self._widths.values()), axis=1), strict=True))
        zeros = tf.zeros_like(parts["items"])
        window = Events(
            items=tf.clip_by_value(tf.cast(parts["items"], tf.int32) + UNKNOWN, UNKNOWN, self._item_count - 1),
            types=tf.cast(parts.get("types", zeros), tf.int32) + NO_TYPE,
            pauses=tf.nn.relu(parts.get("pauses", zeros)) + NO_PAUSE,
        )
        last_time = tf.cast(parts.get("last_time", tf.zeros([tf.shape(numbers)[0], 2])), tf.float64)
        spans, rest = tf.unstack(last_time, axis=1)
        return Memory(window, tf.where(spans > 0, (spans - 1) * _SPAN_SECONDS + rest, np.nan), parts["model"])
