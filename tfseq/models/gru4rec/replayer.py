"""GRU4Rec as the scorer needs it: over histories of any lengths, with each item's vectors worked out once."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfseq.features.events import Events
from tfseq.models.gru4rec.network import Embed, SessionNetwork
from tfseq.ops.top_k import pad_columns

# From here on clicks are looked up in the scorer's columns. That is slower, but spares the export a second table.
_LARGE_CATALOGUE = 250_000
# Keeps the zero columns that pad the table from being divided by zero.
_LEAST_SQUARE = 1e-12


class Replayer:
    """A `RecurrentModel` of `ranking/incremental.py`, for the weights of `network` as they are now."""

    def __init__(self, network: SessionNetwork) -> None:
        self.vocabulary = network.vocabulary
        self.trainable_weights = network.trainable_weights
        self.max_history = network.max_history
        self.state_width = network.sequence_encoder.state_width
        self._network = network
        self._width = network.item_space.width

        item_matrix = network.item_matrix()
        self._columns = tf.Variable(pad_columns(tf.transpose(item_matrix)), trainable=False)  # [query width, items]
        # Only an item's embedding says what it is like, and not the bias that may follow it in its column.
        squares = tf.reduce_sum(tf.square(self._columns.value()[: self._width]), axis=0)
        self._inverse_lengths = tf.Variable(tf.math.rsqrt(tf.maximum(squares, _LEAST_SQUARE)), trainable=False)
        self._embed = self._look_up_of(network.embed(tf.range(len(self.vocabulary))), item_matrix)

    def _look_up_of(self, embeddings: tf.Tensor, item_matrix: tf.Tensor) -> Embed:
        if len(self.vocabulary) >= _LARGE_CATALOGUE and np.array_equal(embeddings, item_matrix[:, : self._width]):
            return self._embeddings_in_columns
        table = tf.Variable(embeddings, trainable=False)
        return lambda clicks: tf.gather(table, clicks)

    def _embeddings_in_columns(self, items: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.gather(self._columns.value(), items, axis=1))[:, : self._width]

    def item_matrix(self) -> tf.Tensor:
        return self._network.item_matrix()

    def item_scorer(self) -> Callable[[tf.Tensor], tf.Tensor]:
        return lambda queries: tf.matmul(queries, self._columns)

    def likeness(self, items: tf.Tensor) -> tf.Tensor:
        """The cosines [rows, padded items] of `items` [rows] to every item."""
        directions = tf.math.l2_normalize(self._embeddings_in_columns(items), axis=1)
        queries = tf.pad(directions, [[0, 0], [0, self._columns.shape[0] - self._width]])
        return tf.matmul(queries, self._columns) * self._inverse_lengths

    def encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return self._network.encode(clicks, starts, ends)

    def advance(self, states: tf.Tensor, events: Events, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return self._network.advance(states, events, starts, ends, self._embed)

    def query(self, states: tf.Tensor, last_events: Events, goals: tf.Tensor) -> tf.Tensor:
        outputs = self._network.sequence_encoder.read_out(states)
        return self._network.queries_for(goals, outputs, last_events, self._embed(last_events.items))
