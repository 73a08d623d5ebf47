import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from tfseq.training import losses


def elu(score, alpha):
    return score if score > 0 or not alpha else alpha * (math.exp(score) - 1)


def bpr_max(p, n, bpreg=0.7, alpha=0.5):
    p, n = elu(p, alpha), np.array([elu(score, alpha) for score in n])
    return -math.log(softmax(n) @ expit(p - n)) + bpreg * softmax(n) @ n**2


CASES = {
    "bpr": (losses.bpr, lambda p, n: np.mean(-np.log(expit(p - n)))),
    "top1": (losses.top1, lambda p, n: np.mean(expit(n - p) + expit(n**2))),
    "top1-max": (losses.top1_max, lambda p, n: softmax(n) @ (expit(n - p) + expit(n**2))),
    "bpr-max": (lambda *scores: losses.bpr_max(*scores, bpreg=0.7, elu_param=0.5), bpr_max),
    "bpr-max without elu": (
        lambda *scores: losses.bpr_max(*scores, bpreg=0.7),
        lambda p, n: bpr_max(p, n, alpha=0),
    ),
    "cross-entropy": (losses.cross_entropy, lambda p, n: -math.log(softmax([p, *n])[0])),
}


@pytest.mark.parametrize("name", CASES)
@given(seed=st.integers(0, 10_000))
def test_loss_equals_the_formula_on_the_unmasked_negatives(name, seed):
    loss, formula = CASES[name]
    random = np.random.default_rng(seed)
    positive, negative = random.normal(0, 3, 4), random.normal(0, 3, (4, 6))
    mask = (random.random((4, 6)) < 0.6) | np.eye(4, 6, dtype=bool)
    actual = loss(tf.constant(positive, tf.float32), tf.constant(negative, tf.float32), tf.constant(mask))
    expected = [formula(p, n[m]) for p, n, m in zip(positive, negative, mask, strict=True)]
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_extreme_scores_and_missing_negatives_give_finite_gradients(name):
    positive = tf.constant([-500.0, 500.0, 1.0])
    negative = tf.constant([[500.0, -500.0], [-500.0, 500.0], [2.0, 3.0]])
    with tf.GradientTape() as tape:
        tape.watch([positive, negative])
        values = CASES[name][0](positive, negative, tf.constant([[True], [True], [False]]))
    assert values[2] == 0
    assert all(np.isfinite(part).all() for part in [values, *tape.gradient(values, [positive, negative])])
