"""Scores each target beside the other lanes' targets and a shared sample, never the whole catalogue."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseq.ops import precision
from tfseq.training.losses import MASKED_SCORE
from tfseq.training.sampling import AliasSampler
from tfseq.training.tfrs_access import retrieval_loss


# Stored models name this layer's weights after its class.
@keras.saving.register_keras_serializable("tfseq")
class SampledLoss(keras.layers.Layer):
    """Chooses the negatives of a training step, and gives the scores that its loss is computed from.

    All items are equally likely until `sample_by` is called.

    Args:
        item_count: how many items there are.
        sample_size: negatives that are drawn for each step, and shared by all its examples.
        sample_alpha: they are drawn in proportion to their count raised to this power.
        in_batch_negatives: whether the other examples' targets are negatives too.
        logq: each score is lowered by this times the log of its item's sampling weight, as a softmax needs.
        activation: "tanh" to squeeze the scores, or "none".
        adds_tfrs_loss: whether TFRS's retrieval task is computed, and handed to `add_loss`.
        seed: fixes the draws.
    """

    def __init__(
        self,
        item_count: int,
        sample_size: int,
        sample_alpha: float = 0.75,
        in_batch_negatives: bool = True,
        logq: float = 1.0,
        activation: str = "none",
        adds_tfrs_loss: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.item_count = item_count
        self.sample_size = sample_size
        self.sample_alpha = sample_alpha
        self.in_batch_negatives = in_batch_negatives
        self.logq = logq
        self.activation = activation
        self.seed = seed
        self.sampler = AliasSampler(item_count, seed)
        self.log_counts = self.add_weight((item_count,), "zeros", trainable=False, name="log_counts")
        self._retrieval_loss = retrieval_loss() if adds_tfrs_loss else None
        self.built = True

    def sample_by(self, counts: np.ndarray) -> None:
        """From now on draws by these clicks [items]. An item without any is never drawn: it could only lose."""
        self.sampler.set_odds(np.where(counts > 0, counts**self.sample_alpha, 0))
        self.log_counts.assign(np.log(np.maximum(counts, 1)))

    def score_count(self, examples: int) -> int:
        """How many scores each example gets in a step of so many."""
        return 1 + self.sample_size + (examples if self.in_batch_negatives else 0)

    def call(
        self,
        queries: tf.Tensor,
        targets: tf.Tensor,
        is_scored: tf.Tensor,
        item_vectors: Callable[[tf.Tensor], tf.Tensor],
        training: bool = False,
    ) -> tf.Tensor:
        """[examples, 1 + negatives]: each target's score, then its negatives'. One that does not count has -1e9.

        Args:
            queries: [examples, width].
            targets: [examples] item indices.
            is_scored: [examples] false for an idle lane, whose target is no negative for the others.
            item_vectors: from item indices to their vectors [items, width]. Pass it by name.
            training: outside training, the sample is always the same.
        """
        negatives = self.sampler(count=self.sample_size, seed=None if training else 0)
        corrections = self._corrections(negatives, self.sample_alpha)
        if self.in_batch_negatives:
            # Targets come in proportion to their count itself.
            target_corrections = self._corrections(targets, 1.0)
            negatives = tf.concat([targets, negatives], 0)
            corrections = tf.concat([target_corrections, corrections], 0)
            is_live = tf.concat([is_scored, tf.ones(self.sample_size, tf.bool)], 0)
            is_own = tf.range(targets.shape[0])[:, None] == tf.range(negatives.shape[0])
            counts = is_live & ~is_own
        else:
            target_corrections = self._corrections(targets, self.sample_alpha)
            counts = targets[:, None] != negatives
        vectors = item_vectors(negatives)
        if self._retrieval_loss is not None:
            self._add_tfrs_loss(queries, vectors, corrections, is_scored, counts | is_own)

        activation = tf.tanh if self.activation == "tanh" else tf.identity
        positive = activation(tf.reduce_sum(queries * item_vectors(targets), axis=1)) - target_corrections
        negative = activation(precision.matmul(queries, vectors, transpose_b=True)) - corrections
        return tf.concat([positive[:, None], tf.where(counts, negative, MASKED_SCORE)], axis=1)

    def _corrections(self, items: tf.Tensor, alpha: float) -> tf.Tensor:
        """logQ for items that were drawn in proportion to `count ** alpha`."""
        if not self.logq:
            return tf.zeros(items.shape)
        return self.logq * alpha * tf.gather(self.log_counts.value, items)

    def _add_tfrs_loss(
        self, queries: tf.Tensor, vectors: tf.Tensor, corrections: tf.Tensor, is_scored: tf.Tensor, mask: tf.Tensor
    ) -> None:
        assert self._retrieval_loss is not None
        # The task's own correction clips at 1e-6, so ours rides in one more dimension.
        queries = tf.pad(queries, [[0, 0], [0, 1]], constant_values=1.0)
        vectors = tf.concat([vectors, -corrections[:, None]], 1)
        weights = tf.cast(is_scored, queries.dtype)
        total = self._retrieval_loss(queries, vectors, weights, mask)
        self.add_loss(tf.math.divide_no_nan(total, tf.reduce_sum(weights)))

    def get_config(self) -> dict[str, Any]:
        own = {
            "item_count": self.item_count,
            "sample_size": self.sample_size,
            "sample_alpha": self.sample_alpha,
            "in_batch_negatives": self.in_batch_negatives,
            "logq": self.logq,
            "activation": self.activation,
            "adds_tfrs_loss": self._retrieval_loss is not None,
            "seed": self.seed,
        }
        return super().get_config() | own
