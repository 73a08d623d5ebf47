"""The six faults that GRU4Rec's authors found in third-party ports (arXiv 2307.14956)."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax, softmax

from tfseq import GRU4Rec, Recommender, Sessions, Vocabulary
from tfseq.models.gru4rec import lanes
from tfseq.ops.noise import dropout

PLAIN = {"recipe": "paper-2018", "units": 8, "n_sample": 0, "dropout_embed": 0, "logq": 0, "seed": 0}
THREE = Sessions.from_lists([["a", "b"], ["c", "d"], ["e", "f"]])


def sharpened(model):
    """Large weights, so that any wrong state or formula shows in the figures."""
    for weight in model.trainable_weights:
        weight.assign(weight * 4)
    return model


def scores_of_three(model):
    """[lane, lane's target], from the serving path."""
    answers = [Recommender(model).recommend([item]) for item in "ace"]
    return np.array([[answer.scores[answer.items.index(target)] for target in "bdf"] for answer in answers])


def first_training_loss(model):
    return model.fit(model.batches(THREE), shuffle=False, verbose=0).history["loss"][0]


@pytest.mark.parametrize("settings", [{"gradient_steps": 1}, {"gradient_steps": 3, "units": [8, 6]}])
def test_state_is_zeroed_at_each_session_start_and_nowhere_else(shop, monkeypatch, settings):
    monkeypatch.setattr(lanes, "CLICKS_PER_BLOCK", 40)
    sessions = shop.train.take(np.arange(60))
    model = sharpened(GRU4Rec(sessions.vocabulary, **PLAIN | settings, batch_size=4))
    batches = model.batches(sessions)
    assert len(batches) > 3
    each_alone = Recommender(model).evaluate(sessions).figures["model"]
    for _ in range(2):  # the second pass starts on the first one's states
        in_lanes = model.evaluate(batches, verbose=0, return_dict=True)
        assert in_lanes["ndcg"] == pytest.approx(each_alone["ndcg"], abs=1e-6)


def test_softmax_is_applied_once():
    model = sharpened(GRU4Rec(THREE.vocabulary, **PLAIN, batch_size=3))
    expected = -np.diag(log_softmax(scores_of_three(model), axis=1)).mean()
    assert first_training_loss(model) == pytest.approx(expected, rel=1e-4)


def test_bpr_max_weighs_by_a_softmax_over_the_negatives_alone():
    model = sharpened(GRU4Rec(THREE.vocabulary, **PLAIN, batch_size=3, loss="bpr-max", bpreg=0, elu_param=0))
    pairs = [(row[lane], np.delete(row, lane)) for lane, row in enumerate(scores_of_three(model))]
    expected = np.mean([-np.log(softmax(negatives) @ expit(positive - negatives)) for positive, negatives in pairs])
    assert first_training_loss(model) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("setting", ["dropout_embed", "dropout_hidden"])
def test_dropout_drops_the_stated_share_and_only_in_training(setting):
    plain, dropping = (
        sharpened(GRU4Rec(THREE.vocabulary, **PLAIN | {setting: rate}, batch_size=3)) for rate in (0, 0.2)
    )
    undisturbed = first_training_loss(plain)
    assert dropping.evaluate(dropping.batches(THREE), verbose=0)[0] == pytest.approx(undisturbed)
    assert first_training_loss(dropping) != pytest.approx(undisturbed, rel=1e-3)
    kept = dropout(tf.ones((300, 300)), 0.2, dropping.seed_generator).numpy()
    assert np.mean(kept == 0) == pytest.approx(0.2, abs=0.01)
    assert kept.mean() == pytest.approx(1.0, abs=0.01)


def test_accumulator_starts_at_zero_so_the_first_step_is_the_learning_rate():
    model = sharpened(GRU4Rec(THREE.vocabulary, **PLAIN, batch_size=3, learning_rate=0.1))
    before = model.item_space.table.numpy()
    first_training_loss(model)
    assert np.abs(model.item_space.table.numpy() - before).max() == pytest.approx(0.1, rel=1e-3)


def test_only_the_sampled_items_are_scored_and_updated():
    items = 5003
    vocabulary = Vocabulary([*"abcdef", *map(str, range(items - 6))], np.ones(items))
    model = GRU4Rec(vocabulary, **PLAIN | {"n_sample": 10}, batch_size=3, momentum=0.3)
    before = model.item_space.table.numpy()
    first_training_loss(model)
    assert 7 <= (model.item_space.table.numpy() != before).any(axis=1).sum() <= 16

    step = tf.function(model.train_step, jit_compile=True)
    program = step.experimental_get_compiler_ir(next(iter(model.batches(THREE))))("optimized_hlo")
    on_the_catalogue = [line.split(" = ")[1] for line in program.splitlines() if " = " in line and f"[{items}" in line]
    assert any(" scatter(" in line for line in on_the_catalogue)
    assert not [line for line in on_the_catalogue if " dot(" in line or " copy(" in line or " broadcast(" in line]
