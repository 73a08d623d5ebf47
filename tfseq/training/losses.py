"""The ranking losses of the two GRU4Rec papers.

Each function takes `positive` scores [examples], `negative` scores [examples, columns] and a boolean `mask`
that broadcasts to `negative` and marks the columns that count. Each returns [examples].
"""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

# Finite, so that an example without negatives has a loss and a gradient, not NaN.
MASKED_SCORE = -1e9
_TINY = 1e-24


@keras.saving.register_keras_serializable("tfseq")
class RankingLoss(keras.losses.Loss):
    """One of the losses below, on scores [examples, 1 + negatives] with the target's first.

    A negative whose score is `MASKED_SCORE` does not count. The labels are not read.

    Args:
        kind: "bpr", "top1", "top1-max", "bpr-max" or "cross-entropy".
        bpreg: weight of the score penalty in "bpr-max".
        elu_param: alpha of the ELU that scores pass in "bpr-max"; 0 for none.
    """

    def __init__(self, kind: str, bpreg: float = 1.0, elu_param: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind = kind
        self.bpreg = bpreg
        self.elu_param = elu_param

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        by_kind: dict[str, Callable[..., tf.Tensor]] = {
            "bpr": bpr,
            "top1": top1,
            "top1-max": top1_max,
            "bpr-max": functools.partial(bpr_max, bpreg=self.bpreg, elu_param=self.elu_param),
            "cross-entropy": cross_entropy,
        }
        # XLA cancels a split against the concatenation that made the scores, in the gradient too. Slices it does not.
        positive, negative = tf.split(y_pred, [1, y_pred.shape[1] - 1], axis=1)
        return by_kind[self.kind](tf.squeeze(positive, 1), negative, negative > MASKED_SCORE)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kind": self.kind, "bpreg": self.bpreg, "elu_param": self.elu_param}


def bpr(positive: tf.Tensor, negative: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Bayesian personalised ranking: the mean of `-log(sigmoid(positive - negative))`."""
    return _mean(tf.nn.softplus(negative - positive[:, None]), mask)


def top1(positive: tf.Tensor, negative: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """A smooth share of the negatives that beat the target, plus a penalty that keeps their scores near 0."""
    return _mean(_top1_terms(positive, negative), mask)


def top1_max(positive: tf.Tensor, negative: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """As `top1`, with the negatives weighted by the softmax of their scores, so that the hardest count most."""
    return tf.reduce_sum(_softmax(negative, mask) * _top1_terms(positive, negative), axis=1)


def bpr_max(
    positive: tf.Tensor, negative: tf.Tensor, mask: tf.Tensor, bpreg: float = 1.0, elu_param: float = 0.0
) -> tf.Tensor:
    """Minus the log of the chance that the target beats the hardest negative. `RankingLoss` describes the options."""
    if elu_param:
        positive = _elu(positive, elu_param)
        negative = _elu(negative, elu_param)
    weights = _softmax(negative, mask)
    chance_on_top = tf.reduce_sum(weights * tf.sigmoid(positive[:, None] - negative), axis=1)
    penalty = tf.reduce_sum(weights * tf.square(negative), axis=1)
    # With no negative there is nothing to learn, and log(0) would swamp the reported loss.
    chance_on_top += tf.cast(tf.reduce_sum(tf.stop_gradient(weights), axis=1) == 0, weights.dtype)
    return bpreg * penalty - tf.math.log(chance_on_top + _TINY)


def cross_entropy(positive: tf.Tensor, negative: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Minus the log of the target's share in a softmax over it and its negatives."""
    negative = tf.where(mask, negative, MASKED_SCORE)
    peak = tf.stop_gradient(tf.maximum(positive, tf.reduce_max(negative, axis=1)))
    total = tf.exp(positive - peak) + tf.reduce_sum(tf.exp(negative - peak[:, None]), axis=1)
    return tf.math.log(total) + peak - positive


def _top1_terms(positive: tf.Tensor, negative: tf.Tensor) -> tf.Tensor:
    return tf.sigmoid(negative - positive[:, None]) + tf.sigmoid(tf.square(negative))


def _elu(scores: tf.Tensor, alpha: float) -> tf.Tensor:
    return tf.where(scores > 0, scores, alpha * (tf.exp(tf.minimum(scores, 0)) - 1))


def _softmax(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return tf.where(mask, tf.nn.softmax(tf.where(mask, scores, MASKED_SCORE)), 0.0)


def _mean(terms: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(tf.broadcast_to(mask, tf.shape(terms)), terms.dtype)
    return tf.math.divide_no_nan(tf.reduce_sum(weights * terms, axis=1), tf.reduce_sum(weights, axis=1))
