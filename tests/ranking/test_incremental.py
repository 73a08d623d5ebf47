import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseq import GRU4Rec
from tfseq.export import saved_model
from tfseq.ranking import states

IDS = ["boots-1", "tents-2", "maps-3", "skis-4", "?"]


@pytest.fixture(scope="module")
def ranker(exported):
    return saved_model.load(exported)


def step(ranker, old_states, clicks):
    nothing = tf.fill([len(clicks)], "")
    answer = ranker.step(tf.constant(old_states), tf.constant(clicks), nothing, nothing, tf.fill([len(clicks)], 20))
    return {name: values.numpy() for name, values in answer.items()}


def assert_steps_equal_replay(ranker, sessions):
    kept = [""] * len(sessions)
    for end in range(1, 2 + max(map(len, sessions))):
        answer = step(ranker, kept, ["".join(session[end - 1 : end]) for session in sessions])
        replayed = ranker.recommend_default(tf.constant(["\t".join(session[:end]) for session in sessions]))
        np.testing.assert_allclose(answer["scores"], replayed["scores"], atol=1e-4)
        np.testing.assert_array_equal(answer["items"][:, 0], replayed["items"][:, 0])
        kept = answer["state"]
    assert len(set(map(len, kept))) == 1


@given(st.lists(st.lists(st.sampled_from(IDS), max_size=6), min_size=1, max_size=3))
def test_click_by_click_equals_replay(ranker, sessions):
    assert_steps_equal_replay(ranker, sessions)


@pytest.fixture(scope="module")
def reranker(reranking_exported):
    return saved_model.load(reranking_exported)


@given(st.lists(st.sampled_from(IDS), max_size=6), st.integers(0, 6))
def test_so_it_does_with_the_head_however_the_clicks_are_grouped(reranker, session, cut):
    assert_steps_equal_replay(reranker, [session])
    state = step(reranker, [""], ["\t".join(session[:cut])])["state"]
    replayed = reranker.recommend_default(tf.constant(["\t".join(session)]))["scores"]
    np.testing.assert_allclose(step(reranker, state, ["\t".join(session[cut:])])["scores"], replayed, atol=1e-4)


@pytest.mark.parametrize("settings", [{"recipe": "paper-2016", "units": 5}, {"recipe": "paper-2018", "units": [4, 6]}])
def test_so_it_does_for_other_recipes_and_a_state_of_theirs_is_stale(ranker, shop, settings):
    other = GRU4Rec(shop.train.vocabulary, seed=0, **settings).ranker()
    assert_steps_equal_replay(other, [IDS, IDS[:2]])
    assert step(ranker, step(other, [""], ["maps-3"])["state"], ["skis-4"])["status"] == [b"stale_state"]


def test_a_whole_history_gives_the_state_to_go_on_from(ranker):
    state = step(ranker, [""], ["\t".join(IDS[:3])])["state"]
    replayed = ranker.recommend_default(tf.constant(["\t".join(IDS[:4])]))
    np.testing.assert_allclose(step(ranker, state, [IDS[3]])["scores"], replayed["scores"], atol=1e-4)


def test_a_state_from_before_further_training_is_stale(ranker, trained):
    later = trained.grown(trained.vocabulary)
    state = step(ranker, [""], ["maps-3"])["state"]
    assert step(later.ranker(), state, ["skis-4"])["status"] == [b"ok"]
    later.gru_layers[0].bias.assign_add(tf.fill(later.gru_layers[0].bias.shape, 0.01))
    assert step(later.ranker(), state, ["skis-4"])["status"] == [b"stale_state"]


@given(st.data())
def test_a_damaged_state_is_reported_and_never_used(ranker, data):
    [state] = step(ranker, [""], ["maps-3"])["state"]
    place = data.draw(st.integers(0, len(state) - 1))
    damaged = state[:place] + data.draw(st.binary(max_size=2)) + state[place + 1 :]
    answer = step(ranker, [damaged, ""], ["skis-4"] * 2)
    if damaged != state:
        assert answer["status"].tolist() == [b"damaged_state", b"ok"]
        np.testing.assert_allclose(*answer["scores"], atol=1e-5)


@pytest.mark.parametrize("forged", ["nan", "not base64", "another length", "no such item"])
def test_a_state_with_a_right_checksum_and_wrong_content_raises_nothing(ranker, forged):
    mark = step(ranker, [""], [""])["state"][0][: states.MARK_LENGTH]
    numbers = {"nan": [np.nan] * 25, "another length": [0.0] * 24}.get(forged, [1e6] * 25)
    state = states.pack(tf.constant([numbers]), mark)
    if forged == "not base64":
        text = tf.constant([mark + b"=" * (len(state.numpy()[0]) - 32)])
        state = text + states._checksum(text)
    answer = step(ranker, state.numpy(), [""])
    assert np.isfinite(answer["scores"]).all()
    assert (answer["status"] == [b"damaged_state"]) == (forged != "no such item")
