import keras
import numpy as np
from scipy import stats

from tfseq.ops.noise import dropout
from tfseq.training.sampling import AliasSampler


def test_draws_follow_the_weights():
    weights = np.random.default_rng(0).pareto(1.0, 300) + 0.05
    sampler = keras.layers.deserialize(keras.layers.serialize(AliasSampler(300, seed=3)))
    sampler.set_odds(weights)
    counts = np.bincount(sampler(count=1_000_000), minlength=300)
    assert stats.chisquare(counts, weights / weights.sum() * 1_000_000).pvalue > 0.001


def test_draws_are_fresh_unless_a_seed_is_given():
    sampler = AliasSampler(1000, seed=0)
    assert np.mean(sampler(count=5000) == sampler(count=5000)) < 0.01
    np.testing.assert_array_equal(sampler(count=50, seed=4), sampler(count=50, seed=4))


def test_dropout_masks_are_independent_across_calls_rows_and_columns():
    seeds = keras.random.SeedGenerator(0)
    first, second = (dropout(keras.ops.ones((400, 500)), 0.5, seeds).numpy() for _ in range(2))
    for one, other in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.01
