import numpy as np
import pytest
import tensorflow as tf
from scipy.special import logsumexp

from tfseq.layers.sampled_loss import SampledLoss
from tfseq.recipes.gru4rec import GRU4RecSettings

RANDOM = np.random.default_rng(0)
COUNTS, VECTORS, QUERIES = (
    RANDOM.integers(1, 500, 12),
    RANDOM.normal(size=(12, 3)),
    RANDOM.normal(size=(4, 3)),
)
TARGETS, IS_SCORED = np.array([3, 7, 0, 3]), np.array([True, True, False, True])


def total_and_sample(**settings):
    layer = SampledLoss(COUNTS, GRU4RecSettings(recipe="paper-2018", n_sample=40, sample_alpha=0.5, **settings))
    arguments = tf.constant(QUERIES, tf.float32), tf.constant(TARGETS, tf.int32), tf.constant(IS_SCORED)
    total = layer.total(*arguments, lambda items: tf.gather(VECTORS.astype("float32"), items), training=False)
    return total, layer.sampler.draw(40, seed=0).numpy()


@pytest.mark.parametrize("loss", ["cross-entropy", "tfrs-retrieval"])
def test_softmax_corrects_in_batch_columns_by_count_and_sampled_ones_by_its_power(loss):
    total, sample = total_and_sample(loss=loss, logq=0.8)
    expected = 0
    for query, target in zip(QUERIES[IS_SCORED], TARGETS[IS_SCORED], strict=True):
        in_batch = VECTORS @ query - 0.8 * np.log(COUNTS)
        sampled = VECTORS @ query - 0.8 * np.log(COUNTS**0.5)
        expected += logsumexp([*in_batch[TARGETS[IS_SCORED]], *sampled[sample]]) - in_batch[target]
    np.testing.assert_allclose(total, expected, rtol=1e-5)


def test_without_in_batch_negatives_the_target_is_kept_out_of_the_sample():
    total, sample = total_and_sample(in_batch_negatives=False)
    assert np.isin(TARGETS[IS_SCORED], sample).any()
    expected = 0
    for query, target in zip(QUERIES[IS_SCORED], TARGETS[IS_SCORED], strict=True):
        scores = VECTORS @ query - np.log(COUNTS**0.5)
        expected += logsumexp([scores[target], *scores[sample[sample != target]]]) - scores[target]
    np.testing.assert_allclose(total, expected, rtol=1e-5)


def test_pairwise_losses_see_activated_scores_without_correction():
    total, sample = total_and_sample(loss="bpr", score_activation="tanh")
    expected = 0
    for lane in np.flatnonzero(IS_SCORED):
        scores = np.tanh(VECTORS @ QUERIES[lane])
        negatives = [*TARGETS[IS_SCORED & (np.arange(4) != lane)], *sample]
        expected += np.log1p(np.exp(scores[negatives] - scores[TARGETS[lane]])).mean()
    np.testing.assert_allclose(total, expected, rtol=1e-5)
