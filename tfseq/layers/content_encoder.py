"""The item encoder of a shop with a catalogue."""

from typing import Any

import keras
import tensorflow as tf

from tfseq.features.content import NO_LABEL, TELLING_PIECES, ItemContent
from tfseq.layers.item_encoders import CosineItemEncoder
from tfseq.ops import precision
from tfseq.ops.devices import INDEX_TYPE

# In the name of each weight that has a row for each label or subword, and not for each item.
CONTENT_TABLE = "content_table"
_KERNEL_SPREAD = 0.05


@keras.saving.register_keras_serializable("tfseq")
class ContentItemEncoder(CosineItemEncoder):
    """An item's vector is the sum of its id's, its labels', its rarest subwords', and a projection of its content's.

    An id's vector starts small, and only clicks move it. So content places an item that has none.

    Args:
        slots: how many labels an item has.
        label_count: how many labels there are. Label 0 stands for none.
        vector_width: of an item's content vector.
        piece_count: how many subwords there are; 0 without text.
    """

    def __init__(
        self,
        item_count: int,
        width: int,
        slots: int,
        label_count: int,
        vector_width: int,
        piece_count: int,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(item_count, width, seed, **kwargs)
        self.slots = slots
        self.label_count = label_count
        self.vector_width = vector_width
        self.piece_count = piece_count
        initializer = keras.initializers.RandomNormal(stddev=_KERNEL_SPREAD, seed=seed)
        self.label_table = self._add_table("labels", label_count) if slots else None
        self.piece_table = self._add_table("pieces", piece_count) if piece_count else None
        self.kernel = self.add_weight((vector_width, width), initializer, name="kernel") if vector_width else None
        pieces_each = TELLING_PIECES if piece_count else 0
        self.labels = self._add_description(slots, INDEX_TYPE)
        self.vectors = self._add_description(vector_width, "float32")
        self.pieces = self._add_description(pieces_each, INDEX_TYPE)
        self.piece_weights = self._add_description(pieces_each, "float32")

    def _add_table(self, name: str, rows: int) -> keras.Variable:
        return self.add_weight((rows, self.width), "zeros", name=f"{CONTENT_TABLE}_of_{name}")

    def _add_description(self, columns: int, dtype: str) -> keras.Variable:
        return self.add_weight((self.item_count, columns), "zeros", dtype, trainable=False)

    def describe(self, content: ItemContent) -> None:
        """Sets each item's labels, content vector and subwords. `content` has a row for each item, in index order."""
        self.labels.assign(content.labels.astype(INDEX_TYPE))
        self.vectors.assign(content.vectors)
        self.pieces.assign(content.pieces.astype(INDEX_TYPE))
        self.piece_weights.assign(content.piece_weights)

    def call(self, items: tf.Tensor) -> tf.Tensor:
        total = tf.gather(self.table.value, items)
        if self.label_table is not None:
            labels = tf.cast(tf.gather(self.labels.value, items), tf.int32)  # [items, slots]
            weights = tf.where(labels == NO_LABEL, 0.0, self.slots**-0.5)
            total += _weighted_sums(self.label_table, labels, weights)
        if self.piece_table is not None:
            pieces = tf.cast(tf.gather(self.pieces.value, items), tf.int32)
            total += _weighted_sums(self.piece_table, pieces, tf.gather(self.piece_weights.value, items))
        if self.kernel is not None:
            total += precision.matmul(tf.gather(self.vectors.value, items), self.kernel)
        return tf.math.l2_normalize(total, axis=1)

    def get_config(self) -> dict[str, Any]:
        own = {
            "slots": self.slots,
            "label_count": self.label_count,
            "vector_width": self.vector_width,
            "piece_count": self.piece_count,
        }
        return super().get_config() | own


def _weighted_sums(table: keras.Variable, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """[items, width], of each item's `rows` and `weights`, both [items, any]."""
    return tf.reduce_sum(tf.gather(table.value, rows) * weights[..., None], axis=1)
