"""The item encoder of a shop with a catalogue."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.layers.item_encoders import CosineItemEncoder
from tfseq.ops import precision
from tfseq.ops.devices import INDEX_TYPE
from tfseq.ops.noise import is_kept

# The name of the weight with a row for each label.
LABEL_TABLE = "label_table"
# In training this share of the items goes without its id's vector, so that content alone comes to place an item.
_ID_DROPOUT = 0.15
_COMMON_SPREAD = 0.03
_KERNEL_SPREAD = 0.05


@keras.saving.register_keras_serializable("tfseq")
class ContentItemEncoder(CosineItemEncoder):
    """An item's vector is its id's, plus one for each of its labels, plus a projection of its content's vector.

    An id's vector starts at zero, and only clicks move it. So content alone places an item that has none.

    Args:
        slots: how many labels an item has.
        label_count: how many labels there are. Label 0 stands for none.
        vector_width: of an item's content vector.
    """

    def __init__(
        self,
        item_count: int,
        width: int,
        slots: int,
        label_count: int,
        vector_width: int,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(item_count, width, seed, **kwargs)
        self.slots = slots
        self.label_count = label_count
        self.vector_width = vector_width
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.table.assign(tf.zeros(self.table.shape))
        # It keeps an item with neither clicks nor content from having no direction at all.
        self.common = self._add_normal("common", (1, width), _COMMON_SPREAD)
        self.label_table = self.add_weight((label_count, width), "zeros", name=LABEL_TABLE) if slots else None
        self.kernel = self._add_normal("kernel", (vector_width, width), _KERNEL_SPREAD) if vector_width else None
        self.labels = self.add_weight((item_count, slots), "zeros", INDEX_TYPE, trainable=False, name="labels")
        self.vectors = self.add_weight((item_count, vector_width), "zeros", trainable=False, name="vectors")

    def _add_normal(self, name: str, shape: tuple[int, int], spread: float) -> keras.Variable:
        weight = self.add_weight(shape, "zeros", name=name)
        weight.assign(keras.random.normal(shape, stddev=spread, seed=self.seed_generator))
        return weight

    def describe(self, labels: np.ndarray, vectors: np.ndarray) -> None:
        """Sets each item's `labels` [items, slots] and content `vectors` [items, vector width]."""
        self.labels.assign(labels.astype(INDEX_TYPE))
        self.vectors.assign(vectors)

    def is_cold(self) -> np.ndarray:
        """[items] whether no click has trained it yet."""
        return ~self.table.numpy().any(axis=1)

    def call(self, items: tf.Tensor, training: bool = False) -> tf.Tensor:
        own = tf.gather(self.table.value, items)
        if training:
            own = tf.where(is_kept((items.shape[0], 1), _ID_DROPOUT, self.seed_generator), own, 0.0)
        total = own + self.common
        if self.label_table is not None:
            labels = tf.cast(tf.gather(self.labels.value, items), tf.int32)  # [items, slots]
            label_vectors = tf.where(labels[..., None] > 0, tf.gather(self.label_table.value, labels), 0.0)
            total += tf.reduce_sum(label_vectors, axis=1) / self.slots**0.5
        if self.kernel is not None:
            total += precision.matmul(tf.gather(self.vectors.value, items), self.kernel)
        return tf.math.l2_normalize(total, axis=1)

    def get_config(self) -> dict[str, Any]:
        own = {"slots": self.slots, "label_count": self.label_count, "vector_width": self.vector_width}
        return super().get_config() | own
