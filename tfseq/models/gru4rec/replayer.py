"""GRU4Rec as the scorer needs it: over histories of any lengths, and not lanes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import tensorflow as tf

from tfseq.ops.top_k import pad_columns

if TYPE_CHECKING:
    from tfseq.models.gru4rec.model import GRU4Rec

# From here on clicks are looked up in the scorer's columns. That is slower, but spares the export a second table.
_LARGE_CATALOGUE = 250_000
# Keeps the zero columns that pad the table from being divided by zero.
_LEAST_SQUARE = 1e-12


class Replayer:
    """A `RecurrentModel`, for the weights as they are now."""

    def __init__(self, model: "GRU4Rec") -> None:
        self.vocabulary, self.trainable_weights = model.vocabulary, model.trainable_weights
        self.max_history, self.state_width = model.max_history, sum(model.settings.units)
        self._model, self._embed = model, model.embed

    def item_matrix(self) -> tf.Tensor:
        return self._model.item_matrix()

    def item_scorer(self) -> Callable[[tf.Tensor], tf.Tensor]:
        columns = tf.Variable(pad_columns(tf.transpose(self.item_matrix())), trainable=False)
        if self._model.input_table is None and len(self.vocabulary) >= _LARGE_CATALOGUE:
            width = self._model.settings.units[-1]
            self._embed = lambda clicks: tf.transpose(tf.gather(columns.value(), clicks, axis=1))[:, :width]
        self._columns = columns
        # Only an item's vector says what it is like, and not the bias that may follow it in its column.
        squares = tf.reduce_sum(tf.square(columns.value()[: self._model.settings.units[-1]]), axis=0)
        self._inverse_lengths = tf.Variable(tf.math.rsqrt(tf.maximum(squares, _LEAST_SQUARE)), trainable=False)
        return lambda queries: tf.matmul(queries, columns)

    def likeness(self, items: tf.Tensor) -> tf.Tensor:
        """The cosines of `items` [rows] to every item, from the columns that `item_scorer` has made."""
        columns = self._columns.value()
        width = self._model.settings.units[-1]
        vectors = tf.math.l2_normalize(tf.transpose(tf.gather(columns, items, axis=1))[:, :width], axis=1)
        queries = tf.pad(vectors, [[0, 0], [0, columns.shape[0] - width]])
        return tf.matmul(queries, columns) * self._inverse_lengths

    def encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """The query [histories, width] after each history `clicks[start:end]` of item indices; zeros if it is empty."""
        state = self.advance(tf.zeros([tf.size(ends), self.state_width]), clicks, starts, ends)
        queries = self.query(state, tf.gather(tf.pad(clicks, [[1, 0]]), ends * tf.cast(ends > starts, ends.dtype)))
        return tf.where((ends > starts)[:, None], queries, 0.0)

    def query(self, state: tf.Tensor, last_clicks: tf.Tensor) -> tf.Tensor:
        return self._model.item_space.queries(state[:, -self._model.settings.units[-1] :], self._embed(last_clicks))

    def advance(self, state: tf.Tensor, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Each row of `state`, all layers side by side, after its `clicks[start:end]`.

        The histories are lined up to end together, longest first, and each joins when its first click
        is due. So the work is the sum of their lengths, however uneven they are.
        """
        model = self._model
        lengths, order = tf.math.top_k(ends - starts, tf.size(ends))
        # All that can be is done before the loop, whose every op costs a request its overhead once a click.
        remaining = tf.range(tf.maximum(tf.reduce_max(lengths), 0), 0, -1)
        under_way = tf.searchsorted(-lengths, -remaining, side="right")
        step_ends = tf.cumsum(under_way)
        cells = tf.range(tf.reduce_sum(under_way))
        steps = tf.searchsorted(step_ends, cells, side="right")
        rows = cells - tf.gather(step_ends - under_way, steps)
        places = tf.gather(tf.gather(ends, order), rows) - tf.gather(remaining, steps)
        inputs = model.item_space.input_gain * self._embed(tf.gather(clicks, places))

        finals, last_step = [], tf.size(cells) - tf.reduce_max(tf.pad(under_way, [[0, 1]]))
        firsts = tf.split(tf.gather(state, order), model.settings.units, 1)
        for layer, first in zip(model.gru_layers, firsts, strict=True):
            inputs = layer.unfold(inputs, first, under_way)
            finals.append(tf.concat([inputs[last_step:], first[tf.size(cells) - last_step :]], 0))
        return tf.gather(tf.concat(finals, 1), tf.math.invert_permutation(order))
