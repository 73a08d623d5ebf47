"""The item encoders: the two ways in which items and sessions become vectors whose product is the score."""

from typing import Any

import keras
import tensorflow as tf

from tfseq.layers.gru import glorot_per_gate
from tfseq.ops import precision

# Rows that fill whole vector registers are gathered and updated about a fifth faster.
_ROW_ALIGNMENT = 8
FIRST_SPREAD = 0.03


class ItemEncoder(keras.layers.Layer):
    """Gives each item a vector. An item's score is that vector times a session's query.

    Args:
        item_count: how many items there are.
        width: of an item's embedding, and of the sequence encoder's output.
        seed: fixes the weights.
    """

    # What an embedding is multiplied by before it enters the sequence encoder.
    input_gain = 1.0
    # [items, any] a row for each item.
    table: keras.Variable

    def __init__(self, item_count: int, width: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.item_count = item_count
        self.width = width
        self.seed = seed

    def call(self, items: tf.Tensor) -> tf.Tensor:
        """The vectors [items, query width] of item indices [items]. Each starts with the item's embedding."""
        raise NotImplementedError

    def queries(self, outputs: tf.Tensor, last_embeddings: tf.Tensor) -> tf.Tensor:
        """The sessions' queries [rows, query width].

        Args:
            outputs: [rows, width] of the sequence encoder.
            last_embeddings: [rows, width] of each session's last click.
        """
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"item_count": self.item_count, "width": self.width, "seed": self.seed}


@keras.saving.register_keras_serializable("tfseq")
class DotItemEncoder(ItemEncoder):
    """The papers' scoring: `output . embedding + bias`.

    A vector is [embedding, bias, zeros] and a query [output, 1, zeros], so one row update serves both.
    """

    def __init__(self, item_count: int, width: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(item_count, width, seed, **kwargs)
        self._padding = -(width + 1) % _ROW_ALIGNMENT
        embeddings = glorot_per_gate((item_count, width), 1, keras.random.SeedGenerator(seed))
        self.table = self.add_weight((item_count, width + 1 + self._padding), "zeros", name="table")
        self.table.assign(tf.pad(embeddings, [[0, 0], [0, 1 + self._padding]]))
        self.built = True

    def call(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, items)

    def queries(self, outputs: tf.Tensor, last_embeddings: tf.Tensor) -> tf.Tensor:
        with_one = tf.pad(outputs, [[0, 0], [0, 1]], constant_values=1.0)
        return tf.pad(with_one, [[0, 0], [0, self._padding]])


@keras.saving.register_keras_serializable("tfseq")
class CosineItemEncoder(ItemEncoder):
    """A scaled cosine between an item and `projected output + last click`."""

    # Unit vectors are too faint to move the GRU's gates.
    input_gain = 4.0
    # Fixed: a learnt scale keeps growing, and overfits.
    scale = 14.0

    def __init__(self, item_count: int, width: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(item_count, width, seed, **kwargs)
        seeds = keras.random.SeedGenerator(seed)
        self.table = self.add_weight((item_count, width), "zeros", name="table")
        self.table.assign(keras.random.normal((item_count, width), stddev=FIRST_SPREAD, seed=seeds))
        self.projection = self.add_weight((width, width), "zeros", name="projection")
        self.projection.assign(0.5 * glorot_per_gate((width, width), 1, seeds))
        self.built = True

    def call(self, items: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.gather(self.table.value, items), axis=1)

    def queries(self, outputs: tf.Tensor, last_embeddings: tf.Tensor) -> tf.Tensor:
        direction = precision.matmul(outputs, self.projection) + last_embeddings
        return self.scale * tf.math.l2_normalize(direction, axis=1)
