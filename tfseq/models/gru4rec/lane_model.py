"""Makes stock `model.fit` fast: each Keras batch is a block of updates that runs as one XLA loop."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN, Vocabulary
from tfseq.errors import InputError
from tfseq.models.base import Model, without_autotune
from tfseq.models.gru4rec.lanes import Lanes
from tfseq.ops import devices
from tfseq.training import metrics
from tfseq.training.optimizers import is_table

Batch = dict[str, Lanes]
States = list[tf.Tensor]  # [lanes, units] for each recurrent layer


class LaneModel(Model):
    """A recurrent model that trains on blocks of `Lanes`. A subclass says what one update computes.

    Args:
        state_shapes: [lanes, units] of each recurrent layer.
    """

    def __init__(self, vocabulary: Vocabulary, state_shapes: Sequence[tuple[int, int]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary = vocabulary
        # Weights and batches mean nothing under another numbering of the items, so both carry this mark.
        self._mark = int(vocabulary.digest[:7], 16)
        mark = keras.initializers.Constant(self._mark)
        self._stored_mark = self.add_weight((), mark, devices.INDEX_TYPE, trainable=False)
        # Sessions run on from one block into the next. Validation must not disturb training's states.
        self._train_states, self._test_states = (
            [self.add_weight(shape, "zeros", trainable=False, name=name) for shape in state_shapes]
            for name in ("train_state", "test_state")
        )
        self._loss_mean = keras.metrics.Mean(name="loss")
        self._gain_means = [keras.metrics.Mean(name=name) for name in ("recall", "mrr", "ndcg")]

    def forward(self, update: Lanes, states: States, training: bool) -> tuple[tf.Tensor, tf.Tensor, States]:
        """The summed loss of one update [gradient steps, lanes], its queries, and the lanes' new states."""
        raise NotImplementedError

    def item_matrix(self) -> tf.Tensor:
        """[items, width]. An item's score is its row times the query."""
        raise NotImplementedError

    def as_batches(self, lanes: Lanes) -> tf.data.Dataset:
        if devices.is_distributed(self):
            lanes = _dealt_to(devices.replicas(self), lanes)
        # The mark is a key, which is known when a step is traced. A compiled step cannot check a value.
        return without_autotune(tf.data.Dataset.from_tensor_slices({str(self._mark): lanes}))

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        if int(self._stored_mark) != self._mark:
            raise InputError("these weights belong to another vocabulary: load the whole model from a .keras file")

    @property
    def metrics(self) -> list[keras.Metric]:
        return [self._loss_mean, *self._gain_means]

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        weights = self.trainable_weights

        def learn(update: Lanes, states: States) -> States:
            with tf.GradientTape() as tape:
                loss, _, states = self.forward(update, states, training=True)
                # Idle lanes count in the mean, so that the last clicks of an epoch weigh no more than others.
                batch_mean = self.optimizer.scale_loss(loss / (math.prod(update.inputs.shape) * devices.replicas(self)))
            # Tables are only ever gathered from, so their gradients come as slices.
            self.optimizer.apply(tape.gradient(batch_mean, [weight.value for weight in weights]), weights)
            self._track_loss(loss, update)
            return states

        self._loop(batch, learn, self._train_states)
        return {"loss": self._loss_mean.result()}

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        item_matrix = self.item_matrix()

        def measure(update: Lanes, states: States) -> States:
            loss, queries, states = self.forward(update, states, training=False)
            scores = tf.matmul(queries, item_matrix, transpose_b=True)
            target_scores = tf.gather(scores, tf.reshape(update.targets, [-1]), batch_dims=1)
            gains = metrics.gains(metrics.ranks(scores, target_scores))
            for mean in self._gain_means:
                mean.update_state(gains[mean.name], tf.reshape(update.is_scored, [-1]))
            self._track_loss(loss, update)
            return states

        self._loop(batch, measure, self._test_states)
        return self.get_metrics_result()

    def get_metrics_result(self) -> dict[str, tf.Tensor]:
        # Training ranks no catalogue, so its logs hold the loss alone.
        is_measured = not tf.executing_eagerly() or self._gain_means[0].count > 0
        return {metric.name: metric.result() for metric in self.metrics[: None if is_measured else 1]}

    def take_weights_from(self, other: Self, old_rows: np.ndarray) -> None:
        """Continues where `other` stopped, optimiser included. Table row i comes from its row `old_rows[i]`."""
        self.compile_from_config(other.get_compile_config())
        other.build_optimizer()
        pairs = zip(
            [*self.trainable_weights, *self.optimizer.variables],
            [*other.trainable_weights, *other.optimizer.variables],
            strict=True,
        )
        for new, old in pairs:
            values = old.numpy()
            if is_table(new):
                is_kept = (old_rows != UNKNOWN).reshape(-1, *[1] * (values.ndim - 1))
                values = np.where(is_kept, values[old_rows], new.numpy())
            new.assign(values)

    def _track_loss(self, summed_loss: tf.Tensor, update: Lanes) -> None:
        count = tf.reduce_sum(tf.cast(update.is_scored, summed_loss.dtype))
        self._loss_mean.update_state(tf.math.divide_no_nan(summed_loss, count), count)

    def _loop(self, batch: Batch, body: Callable[[Lanes, States], States], kept_states: list[keras.Variable]) -> None:
        block = batch.get(str(self._mark)) if isinstance(batch, dict) else None
        if block is None or block.inputs.shape[-1] * devices.replicas(self) != kept_states[0].shape[0]:
            raise InputError("fit and evaluate take this model's own batches: pass model.batches(sessions)")
        if devices.is_distributed(self):
            # Replicas cannot sum their gradients inside a loop. Each keeps its lanes' states in its own first rows.
            own = [state[: block.inputs.shape[-1]] for state in kept_states]
            states = body(Lanes(*(part[0] for part in block)), own)
            for kept, state in zip(kept_states, states, strict=True):
                kept.assign(tf.tile(state, [devices.replicas(self), 1]))
            return
        _, states = tf.while_loop(
            lambda index, _: index < tf.shape(block.inputs)[0],
            lambda index, states: (index + 1, body(Lanes(*(part[index] for part in block)), states)),
            (0, [tf.convert_to_tensor(state) for state in kept_states]),
            parallel_iterations=1,
        )
        for kept, state in zip(kept_states, states, strict=True):
            kept.assign(state)


def _dealt_to(replicas: int, lanes: Lanes) -> Lanes:
    """[updates, replicas, gradient steps, lanes of each]. Keras divides a batch along its first axis."""
    *_, steps, count = lanes.inputs.shape
    if count % replicas:
        raise InputError(f"batch_size is {count}, and must be a multiple of the {replicas} replicas")
    return Lanes(*(part.reshape(-1, steps, replicas, count // replicas).swapaxes(1, 2) for part in lanes))
