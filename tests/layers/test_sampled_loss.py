import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import logsumexp

from tfseq.layers.sampled_loss import SampledLoss
from tfseq.training.losses import RankingLoss

RANDOM = np.random.default_rng(0)
COUNTS, VECTORS, QUERIES = (
    RANDOM.integers(1, 500, 12),
    RANDOM.normal(size=(12, 3)),
    RANDOM.normal(size=(4, 3)),
)
TARGETS = np.array([3, 7, 0, 3], np.int32)
IS_SCORED = np.array([True, True, False, True])


def total_and_sample(loss="cross-entropy", **arguments):
    """The summed loss of the scored examples, from a layer that was rebuilt from its config."""
    layer = SampledLoss(len(COUNTS), 40, sample_alpha=0.5, adds_tfrs_loss=loss == "tfrs-retrieval", **arguments)
    layer = keras.layers.deserialize(keras.layers.serialize(layer))
    layer.sample_by(COUNTS)
    scores = layer(QUERIES, TARGETS, IS_SCORED, item_vectors=lambda items: tf.gather(VECTORS.astype("float32"), items))
    if loss == "tfrs-retrieval":
        total = layer.losses[0] * IS_SCORED.sum()
    else:
        total = RankingLoss(loss, reduction="sum")(np.zeros(scores.shape), scores, IS_SCORED)
    return total, layer.sampler(count=40, seed=0).numpy()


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
    total, sample = total_and_sample(loss="bpr", activation="tanh", logq=0)
    expected = 0
    for lane in np.flatnonzero(IS_SCORED):
        scores = np.tanh(VECTORS @ QUERIES[lane])
        negatives = [*TARGETS[IS_SCORED & (np.arange(4) != lane)], *sample]
        expected += np.log1p(np.exp(scores[negatives] - scores[TARGETS[lane]])).mean()
    np.testing.assert_allclose(total, expected, rtol=1e-5)
