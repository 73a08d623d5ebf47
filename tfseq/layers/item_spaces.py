"""The two ways in which items and GRU states are made into vectors whose product is the score."""

import keras
import tensorflow as tf

from tfseq.layers.gru import glorot_per_gate
from tfseq.ops import precision

# Rows that fill whole vector registers are gathered and updated about a fifth faster.
_ROW_ALIGNMENT = 8


class DotSpace(keras.layers.Layer):
    """The papers' scoring: `state . vector + bias`.

    A table row is [vector, bias, zeros] and a query [state, 1, zeros], so one row update serves both.
    """

    input_gain = 1.0

    def __init__(self, items: int, width: int, seed: int | None = None) -> None:
        super().__init__()
        self.width = width
        self._padding = -(width + 1) % _ROW_ALIGNMENT
        vectors = glorot_per_gate((items, width), 1, keras.random.SeedGenerator(seed))
        self.table = self.add_weight((items, width + 1 + self._padding), "zeros", name="table")
        self.table.assign(tf.pad(vectors, [[0, 0], [0, 1 + self._padding]]))
        self.built = True

    def vectors(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, items)

    def embed(self, items: tf.Tensor) -> tf.Tensor:
        return self.vectors(items)[:, : self.width]

    def queries(self, states: tf.Tensor, embedded: tf.Tensor) -> tf.Tensor:
        with_one = tf.pad(states, [[0, 0], [0, 1]], constant_values=1.0)
        return tf.pad(with_one, [[0, 0], [0, self._padding]])


class CosineSpace(keras.layers.Layer):
    """A scaled cosine between an item and `projected state + last click`."""

    # Unit vectors are too faint to move the GRU's gates.
    input_gain = 4.0
    # Fixed: a learnt scale keeps growing, and overfits.
    scale = 14.0

    def __init__(self, items: int, width: int, seed: int | None = None) -> None:
        super().__init__()
        seeds = keras.random.SeedGenerator(seed)
        self.table = self.add_weight((items, width), "zeros", name="table")
        self.table.assign(keras.random.normal((items, width), stddev=0.03, seed=seeds))
        self.projection = self.add_weight((width, width), "zeros", name="projection")
        self.projection.assign(0.5 * glorot_per_gate((width, width), 1, seeds))
        self.built = True

    def vectors(self, items: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.gather(self.table.value, items), axis=1)

    embed = vectors

    def queries(self, states: tf.Tensor, embedded: tf.Tensor) -> tf.Tensor:
        return self.scale * tf.math.l2_normalize(precision.matmul(states, self.projection) + embedded, axis=1)
