"""Makes stock `model.fit` fast: each Keras batch is a block of updates that runs as one XLA loop."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError
from tfseq.layers.content_encoder import CONTENT_TABLE
from tfseq.models.base import Model, without_autotune
from tfseq.models.gru4rec.lanes import Lanes
from tfseq.ops import devices
from tfseq.training import metrics
from tfseq.training.optimizers import is_table

Batch = dict[str, Lanes]
# So many hexadecimal digits of the vocabulary's digest fit any integer type.
_MARK_DIGITS = 7


class Update(NamedTuple):
    """What a model is called with in training."""

    lanes: Lanes  # [gradient steps, lanes]
    state: tf.Tensor  # [lanes, state width] before the first step


class Prediction(NamedTuple):
    """What it then returns. An example is one step of one lane."""

    scores: tf.Tensor  # [examples, 1 + negatives] the target's first. It is Keras' `y_pred`
    queries: tf.Tensor  # [examples, width]
    state: tf.Tensor  # [lanes, state width] after the last step


class LaneModel(Model):
    """A model that trains on blocks of `Lanes`. A subclass's `call` turns an `Update` into a `Prediction`.

    Losses and metrics go through Keras' `compute_loss` and `compute_metrics`, with one-hot labels.

    Args:
        vocabulary: the items that it can read and recommend.
    """

    def __init__(self, vocabulary: Vocabulary, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary = vocabulary
        # Weights and batches mean nothing under another numbering of the items, so both carry this mark.
        self._mark = int(vocabulary.digest[:_MARK_DIGITS], 16)
        mark = keras.initializers.Constant(self._mark)
        self._stored_mark = self.add_weight((), mark, devices.INDEX_TYPE, trainable=False)
        self._loss_mean = keras.metrics.Mean(name="loss")
        self._gain_means = [keras.metrics.Mean(name=name) for name in ("recall", "mrr", "ndcg")]

    def add_lane_states(self, lanes: int, state_parts: Sequence[int]) -> None:
        """Sessions run on from one block into the next, so each lane keeps a state, in pieces of these widths."""

        def zeros(name: str) -> list[keras.Variable]:
            return [self.add_weight((lanes, width), "zeros", trainable=False, name=name) for width in state_parts]

        self._train_states = zeros("train_state")
        # Validation must not disturb training's.
        self._test_states = zeros("test_state")

    def item_matrix(self) -> tf.Tensor:
        """[items, width]. An item's score is its row times the query."""
        raise NotImplementedError

    def for_training(self, lanes: Lanes) -> Lanes:
        """The `lanes` of one update as the model is to learn from them. Validation takes them as they are."""
        return lanes

    def as_batches(self, lanes: Lanes) -> tf.data.Dataset:
        """One batch for each block of `lanes`."""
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
        own = [self._loss_mean, *self._gain_means]
        # Keras has a tracker of the loss too, which this model does not feed.
        users = [metric for metric in super().metrics if metric not in own and metric.name != "loss"]
        return own + users

    def build_metrics(self, score_count: int) -> None:
        """Has Keras make the variables of the user's metrics, which it cannot do inside a compiled loop."""
        scores = tf.zeros([1, score_count])
        self.compute_metrics(None, _labels_for(scores), scores, tf.ones([1]))
        self.reset_metrics()

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        weights = self.trainable_weights

        def learn(update: Update) -> tf.Tensor:
            update = update._replace(lanes=self.for_training(update.lanes))
            with tf.GradientTape() as tape:
                prediction = self(update, training=True)
                loss = self._tracked_loss(update, prediction.scores, training=True)
                # Idle lanes count in the mean, so that the last clicks of an epoch weigh no more than others.
                busy_share = tf.reduce_mean(tf.cast(update.lanes.is_scored, loss.dtype))
                loss = self.optimizer.scale_loss(loss * busy_share)
            # Tables are only ever gathered from, so their gradients come as slices.
            gradients = tape.gradient(loss, [weight.value for weight in weights])
            self.optimizer.apply(gradients, weights)
            return prediction.state

        self._loop(batch, learn, self._train_states)
        return self._results(with_gains=False)

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        item_matrix = self.item_matrix()

        def measure(update: Update) -> tf.Tensor:
            prediction = self(update, training=False)
            self._tracked_loss(update, prediction.scores, training=False)
            scores = tf.matmul(prediction.queries, item_matrix, transpose_b=True)  # [examples, items]
            target_scores = tf.gather(scores, tf.reshape(update.lanes.targets, [-1]), batch_dims=1)
            gains = metrics.gains(metrics.ranks(scores, target_scores))
            for mean in self._gain_means:
                mean.update_state(gains[mean.name], tf.reshape(update.lanes.is_scored, [-1]))
            return prediction.state

        self._loop(batch, measure, self._test_states)
        return self._results(with_gains=True)

    def _tracked_loss(self, update: Update, scores: tf.Tensor, training: bool) -> tf.Tensor:
        """The mean loss of the scored examples, with any penalties. It also feeds the metrics."""
        is_scored = tf.cast(tf.reshape(update.lanes.is_scored, [-1]), scores.dtype)
        count = tf.reduce_sum(is_scored)
        # Keras divides a loss by all the examples.
        sample_weight = tf.math.divide_no_nan(is_scored * is_scored.shape[0], count)
        labels = _labels_for(scores)
        # As in Keras, a subclass's `compute_loss` need not take `training`.
        takes_training = "training" in inspect.signature(self.compute_loss).parameters
        options = {"training": training} if takes_training else {}
        loss = self.compute_loss(update, labels, scores, sample_weight, **options)
        # Keras has divided it among the replicas.
        self._loss_mean.update_state(loss * devices.replicas(self), count)
        self.compute_metrics(update, labels, scores, is_scored)
        return loss

    def get_metrics_result(self) -> dict[str, tf.Tensor]:
        has_ranked = tf.executing_eagerly() and self._gain_means[0].count > 0
        return self._results(with_gains=has_ranked)

    def _results(self, with_gains: bool) -> dict[str, tf.Tensor]:
        """Training ranks no catalogue, so its logs lack the gains."""
        results = super().get_metrics_result()
        left_out = () if with_gains else [mean.name for mean in self._gain_means]
        return {name: value for name, value in results.items() if name not in left_out}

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
            if CONTENT_TABLE in new.name:
                # New labels come after the old ones.
                values = np.concatenate([values, new.numpy()[len(values) :]])
            elif is_table(new):
                kept = np.flatnonzero(old_rows != UNKNOWN)
                old_values = values[old_rows[kept]]
                values = new.numpy().copy()
                values[kept] = old_values
            new.assign(values)

    def _loop(self, batch: Batch, body: Callable[[Update], tf.Tensor], kept_states: list[keras.Variable]) -> None:
        """Runs `body`, which gives the lanes' next state, on each update of the batch's block."""
        block = batch.get(str(self._mark)) if isinstance(batch, dict) else None
        replicas = devices.replicas(self)
        if block is None or block.inputs.shape[-1] * replicas != kept_states[0].shape[0]:
            raise InputError("fit and evaluate take this model's own batches: pass model.batches(sessions)")

        def run_update(index: tf.Tensor | int, state: tf.Tensor) -> tf.Tensor:
            return body(Update(tf.nest.map_structure(lambda part: part[index], block), state))

        state = tf.concat([tf.convert_to_tensor(part) for part in kept_states], axis=1)
        if devices.is_distributed(self):
            # Replicas cannot sum their gradients inside a loop. Each keeps its lanes' states in its own first rows.
            own_lanes = block.inputs.shape[-1]
            state = tf.tile(run_update(0, state[:own_lanes]), [replicas, 1])
        else:
            _, state = tf.while_loop(
                lambda index, _: index < tf.shape(block.inputs)[0],
                lambda index, state: (index + 1, run_update(index, state)),
                loop_vars=(0, state),
                parallel_iterations=1,
            )
        parts = tf.split(state, [kept.shape[1] for kept in kept_states], axis=1)
        for kept, part in zip(kept_states, parts, strict=True):
            kept.assign(part)


def _labels_for(scores: tf.Tensor) -> tf.Tensor:
    """One-hot, since each example's target comes first."""
    examples, score_count = scores.shape
    return tf.one_hot(tf.zeros([examples], tf.int32), score_count)


def _dealt_to(replicas: int, lanes: Lanes) -> Lanes:
    """[updates, replicas, gradient steps, lanes of each]. Keras divides a batch along its first axis."""
    *_, steps, count = lanes.inputs.shape
    if count % replicas:
        raise InputError(f"batch_size is {count}, and must be a multiple of the {replicas} replicas")
    shape = (math.prod(lanes.inputs.shape[:2]), steps, replicas, count // replicas)
    return tf.nest.map_structure(lambda part: part.reshape(shape).swapaxes(1, 2), lanes)
