"""Tells the sequence encoder of each event's type and pause, and bends its output towards a goal."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

_MINUTE = 60.0
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
# A pause falls into the bucket of the last of these that it reaches, in seconds. Bucket 0 is for one not known.
_PAUSE_EDGES = np.array(
    [0, 0.5, 5, 15, 45, 2 * _MINUTE, 7 * _MINUTE, 30 * _MINUTE, 3 * _HOUR, 12 * _HOUR, 2 * _DAY, 7 * _DAY, 30 * _DAY],
    np.float32,
)


@keras.saving.register_keras_serializable("tfseq")
class EventEncoder(keras.layers.Layer):
    """All its weights start at zero, where it changes nothing. Type 0 stands for none, and so does goal 0.

    Args:
        type_count: how many types there are beside 0.
        input_width: of the sequence encoder's inputs.
        units: the width of its outputs.
    """

    def __init__(self, type_count: int, input_width: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.type_count = type_count
        self.input_width = input_width
        self.units = units
        kinds = 1 + type_count
        self.embeddings = self.add_weight((kinds + 1 + len(_PAUSE_EDGES), input_width), "zeros", name="embeddings")
        self.goal_gains = self.add_weight((kinds, units), "zeros", name="goal_gains")
        self.goal_shifts = self.add_weight((kinds, units), "zeros", name="goal_shifts")
        # By goal and by the last event's type: how much more its own item counts. A cart leads to a purchase.
        self.last_gains = self.add_weight((kinds, kinds), "zeros", name="last_gains")
        self.built = True

    def call(self, types: tf.Tensor, pauses: tf.Tensor) -> tf.Tensor:
        """[events, input width], to be added to the sequence encoder's inputs.

        Args:
            types: [events] from 0 to `type_count`.
            pauses: [events] in seconds. A negative one is not known.
        """
        buckets = tf.reduce_sum(tf.cast(pauses[:, None] >= _PAUSE_EDGES, tf.int32), axis=1)
        marks = tf.concat([self._one_hot(types), tf.one_hot(buckets, 1 + len(_PAUSE_EDGES))], axis=1)
        return tf.matmul(marks, self.embeddings)

    def towards(
        self, goals: tf.Tensor, outputs: tf.Tensor, last_types: tf.Tensor, last_embeddings: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`outputs` and `last_embeddings`, changed to predict an event of each row's goal. Their shapes stay.

        Args:
            goals: [rows] the type of the event to predict.
            outputs: [rows, units] of the sequence encoder.
            last_types: [rows] the type of each row's last event.
            last_embeddings: [rows, input width] of that event's item.
        """
        is_goal = self._one_hot(goals)
        outputs = outputs * (1 + tf.matmul(is_goal, self.goal_gains)) + tf.matmul(is_goal, self.goal_shifts)
        last_gains = tf.reduce_sum(tf.matmul(is_goal, self.last_gains) * self._one_hot(last_types), 1, keepdims=True)
        return outputs, last_embeddings * (1 + last_gains)

    def _one_hot(self, types: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(types, 1 + self.type_count)

    def get_config(self) -> dict[str, Any]:
        own = {"type_count": self.type_count, "input_width": self.input_width, "units": self.units}
        return super().get_config() | own
