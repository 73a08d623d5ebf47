"""GRU4Rec with its head. tests/export and tests/ranking/test_incremental.py check its export too."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseq import GRU4Rec, InputError, Recommender, Sessions
from tfseq.evaluation.next_click import NEW_ITEMS, replay
from tfseq.models.gru4rec import head_training
from tfseq.models.gru4rec.scorer import ranker_without_head
from tfseq.ranking.reranking import SHORTLIST
from tfseq.training.weight_average import WeightAverage

SMALL = {"units": 8, "batch_size": 16, "n_sample": 16, "gradient_steps": 1, "seed": 0}
ids = st.lists(st.sampled_from(["boots-1", "tents-2", "maps-3", "skis-4", "skis-5", "lamps-9"]), max_size=9)


@pytest.fixture(scope="module")
def served(reranking_exported):
    return Recommender.load(reranking_exported)


def test_the_head_beats_its_gru_on_all_targets_and_on_new_ones(shop, reranking, served):
    measured = replay({"model": served.ranker, "gru": ranker_without_head(reranking)}, shop.validation, 20, True)
    for figures in (measured.evaluation().figures, measured.evaluation().slices[NEW_ITEMS].figures):
        assert figures["model"]["mrr"] > figures["gru"]["mrr"] + 0.01


@given(ids.filter(len), ids, st.integers(1, 200))
def test_filters_and_k_change_no_score_and_past_the_shortlist_the_grus_order_holds(
    reranking, served, history, exclude, k
):
    catalogue, newest = reranking.vocabulary.ids.to_pylist(), history[-reranking.max_history :]
    query = reranking(np.array([[catalogue.index(item) for item in newest]], np.int32)).numpy()[0]
    by_gru = [catalogue[index] for index in np.argsort(-reranking.item_matrix().numpy() @ query)]
    by_gru = [item for item in dict.fromkeys([*newest, *by_gru]) if item not in exclude]
    by_head = served.recommend(history, 1000, candidates=by_gru[:SHORTLIST])
    answer = served.recommend(history, k, exclude=exclude)
    assert answer.items == [*by_head.items, *by_gru[SHORTLIST:]][:k]
    assert answer.scores[:SHORTLIST] == pytest.approx(by_head.scores[:k], abs=1e-4)
    assert answer.scores == sorted(answer.scores, reverse=True)


def test_a_keras_file_and_a_grown_model_answer_as_the_export(shop, reranking, served, tmp_path):
    reranking.save(tmp_path / "model.keras")
    more = Sessions.from_lists([["new", "maps-2"]] * 500).followed_by(shop.train)
    named = ["skis-2", "skis-1", "maps-2", "boots-1"]
    expected = served.recommend(["maps-3", "skis-1"], candidates=named)
    answer = Recommender(keras.saving.load_model(tmp_path / "model.keras").grown(more.vocabulary)).recommend(
        ["maps-3", "skis-1"], candidates=named
    )
    assert answer.items == expected.items
    assert answer.scores == pytest.approx(expected.scores, abs=1e-4)


def test_the_head_is_fitted_on_sessions_that_neither_the_gru_nor_the_counts_have_seen(shop, monkeypatch):
    sessions = shop.train.followed_by(Sessions.from_lists([["late", "later"]] * 50))
    model, seen = GRU4Rec(sessions.vocabulary, **SMALL), {}
    late = sessions.vocabulary.ids.to_pylist().index("late")
    untouched = model.item_space.table.numpy()[late]

    def look(head, ranker, unseen, seed):
        seen.update(row=model.item_space.table.numpy()[late], counted=head.counts().clicks, unseen=unseen)

    monkeypatch.setattr(head_training, "fit_head", look)
    history = model.fit(sessions, epochs=5, verbose=0, validation_data=shop.validation)
    np.testing.assert_allclose(seen["row"], untouched, rtol=1e-6)
    unseen_clicks = np.bincount(seen["unseen"].items, minlength=len(seen["counted"]))
    np.testing.assert_array_equal(seen["counted"] + unseen_clicks, sessions.vocabulary.counts)
    assert seen["counted"][late] == 0
    assert unseen_clicks[late] == 50
    assert model.head.counts().clicks[late] == 50
    assert not np.allclose(model.item_space.table.numpy()[late], untouched)
    assert history.epoch == list(range(len(history.history["val_mrr"])))
    with pytest.warns(UserWarning, match="fit a new model"):
        model.fit(sessions, epochs=5, verbose=0)
    for wrong in ({"epochs": 0}, {"initial_epoch": 2}):
        with pytest.raises(InputError, match=r"with sessions.* (1 or more epochs|no initial_epoch)"):
            model.fit(sessions, **wrong)


def test_a_log_too_short_for_a_head_trains_the_gru_and_further_sessions_are_counted_once():
    sessions = Sessions.from_lists([list("abc"), list("bca")] * 20)
    model = GRU4Rec(sessions.vocabulary, **SMALL)
    for given_sessions, clicks in ((sessions, 40), (sessions, 40), (sessions.take(np.arange(2)), 42)):
        model.fit(given_sessions, epochs=2, verbose=0)
        assert model.head.counts().clicks.tolist() == [clicks] * 3
    assert Recommender(model).recommend(["b"], exclude=["b"]).items[0] == "c"


def test_weights_end_on_the_mean_of_the_last_epochs():
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(1.0), lambda _, outputs: -tf.reduce_mean(outputs))
    model.fit(np.ones((1, 1)), np.ones(1), epochs=5, callbacks=[WeightAverage(3)], verbose=0)
    assert model.get_weights()[0].item() == pytest.approx(np.mean([3, 4, 5]))
