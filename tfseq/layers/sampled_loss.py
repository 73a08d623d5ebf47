"""Ranks each target against the other lanes' targets and a shared sample, never the whole catalogue."""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from tfseq.ops import precision
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.training import losses
from tfseq.training.sampling import AliasSampler
from tfseq.training.tfrs_access import retrieval_loss


class SampledLoss(keras.layers.Layer):
    """Chooses the negatives of a step, and gives the loss against them.

    Args:
        counts: how often each item was clicked.
    """

    def __init__(self, counts: np.ndarray, settings: GRU4RecSettings, seed: int | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.sampler = AliasSampler(np.ones(len(counts)), seed)
        self.log_counts = self.add_weight(counts.shape, "zeros", trainable=False, name="log_counts")
        self.sample_by(counts)
        self._retrieval_loss = retrieval_loss() if settings.loss == "tfrs-retrieval" else None
        self.built = True

    def sample_by(self, counts: np.ndarray) -> None:
        """An item without clicks is never drawn: it would only ever be pushed away."""
        self.sampler.set_odds(counts**self.settings.sample_alpha * (counts > 0))
        self.log_counts.assign(np.log(np.maximum(counts, 1)))

    def total(
        self,
        queries: tf.Tensor,  # [examples, width]
        targets: tf.Tensor,  # [examples]
        is_scored: tf.Tensor,  # [examples]
        item_vectors: Callable[[tf.Tensor], tf.Tensor],
        training: bool,
    ) -> tf.Tensor:
        """The summed loss of the scored examples. Outside training the sample is always the same."""
        settings, examples = self.settings, targets.shape[0]
        weights = tf.cast(is_scored, queries.dtype)
        columns = self.sampler.draw(settings.n_sample, None if training else 0)
        correction = self._correction(columns, settings.sample_alpha)
        if settings.in_batch_negatives:
            own_correction = self._correction(targets, 1.0)
            columns, correction = tf.concat([targets, columns], 0), tf.concat([own_correction, correction], 0)
            is_live = tf.concat([is_scored, tf.ones(settings.n_sample, tf.bool)], 0)
            is_own = tf.range(examples)[:, None] == tf.range(examples + settings.n_sample)
            mask = is_live & ~is_own
        else:
            own_correction = self._correction(targets, settings.sample_alpha)
            mask = targets[:, None] != columns
        vectors = item_vectors(columns)

        if self._retrieval_loss is not None:
            # The task's own correction clips at 1e-6, so ours rides in one more dimension.
            queries = tf.pad(queries, [[0, 0], [0, 1]], constant_values=1.0)
            vectors = tf.concat([vectors, -correction[:, None]], 1)
            return self._retrieval_loss(queries, vectors, weights, mask | is_own)

        activation = tf.tanh if settings.score_activation == "tanh" else tf.identity
        positive = activation(tf.reduce_sum(queries * item_vectors(targets), axis=1)) - own_correction
        negative = activation(precision.matmul(queries, vectors, transpose_b=True)) - correction
        by_name: dict[str, Callable[..., tf.Tensor]] = {
            "bpr": losses.bpr,
            "top1": losses.top1,
            "top1-max": losses.top1_max,
            "bpr-max": functools.partial(losses.bpr_max, bpreg=settings.bpreg, elu_param=settings.elu_param),
            "cross-entropy": losses.cross_entropy,
        }
        return tf.reduce_sum(weights * by_name[settings.loss](positive, negative, mask))

    def _correction(self, items: tf.Tensor, alpha: float) -> tf.Tensor:
        """logQ for items that were drawn in proportion to `count ** alpha`. Only a softmax needs it."""
        if self.settings.loss not in ("cross-entropy", "tfrs-retrieval"):
            return tf.zeros(items.shape)
        return self.settings.logq * alpha * tf.gather(self.log_counts.value, items)
