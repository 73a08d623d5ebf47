"""What the stages hand to each other."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfseq.ops.uneven import places_where

# The score of a place that holds no item.
NO_SCORE = tf.float32.min
# Taken from the score of an item that must follow all the others. No model's scores lie half as far from 0.
SETBACK = 1000.0


class Pairs(NamedTuple):
    """Items, each for one row of a request. A row's items lie together."""

    rows: tf.Tensor  # [pairs]
    items: tf.Tensor  # [pairs] indices

    def take(self, places: tf.Tensor) -> "Pairs":
        """The pairs at these `places` [any], in that order."""
        return Pairs(tf.gather(self.rows, places), tf.gather(self.items, places))

    def where(self, is_kept: tf.Tensor) -> "Pairs":
        """The pairs for which `is_kept` [pairs] is true."""
        return self.take(places_where(is_kept))

    def followed_by(self, other: "Pairs") -> "Pairs":
        """These pairs and then the `other` ones. In the result, a row's items need not lie together."""
        return Pairs(tf.concat([self.rows, other.rows], 0), tf.concat([self.items, other.items], 0))

    def of_rows(self, rows: slice) -> "Pairs":
        """Those of this run of rows, which are then counted from its start."""
        own = self.where((rows.start <= self.rows) & (self.rows < rows.stop))
        return Pairs(own.rows - rows.start, own.items)


class Candidates(NamedTuple):
    """Equally many items for each row, the best first. A place with `NO_SCORE` is empty, whatever item it names."""

    scores: tf.Tensor  # [rows, count]
    items: tf.Tensor  # [rows, count] indices

    @classmethod
    def none(cls, rows: tf.Tensor, count: tf.Tensor | int) -> "Candidates":
        """[rows, count] empty places."""
        return cls(tf.fill([rows, count], NO_SCORE), tf.zeros([rows, count], tf.int32))


class Queries(NamedTuple):
    """What each row is ranked for."""

    encoded: Any  # what the model made of the row's history: tensors [rows, ...], alone or in named tuples
    is_empty: tf.Tensor  # [rows] the history has no known id, so popularity ranks the row

    def take(self, rows: tf.Tensor) -> "Queries":
        """The queries of these row numbers [any], which may repeat."""
        return tf.nest.map_structure(lambda part: tf.gather(part, rows), self)

    def of_rows(self, rows: slice) -> "Queries":
        """The queries of this run of rows."""
        return tf.nest.map_structure(lambda part: part[rows], self)
