import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseq import InputError, Recommender
from tfseq.client.limits import MAX_CANDIDATES

LOWEST = np.finfo(np.float32).min
ids = st.lists(st.sampled_from(["boots-1", "tents-2", "maps-3", "skis-4", "skis-5", "?", ""]), max_size=9)


@pytest.fixture(scope="module")
def served(exported):
    return tf.saved_model.load(str(exported)).signatures


@pytest.fixture(scope="module")
def recommender(exported):
    return Recommender.load(exported)


def ask(served, rows):
    history, exclude, candidates, k = zip(*rows, strict=True)
    lists = {"history": history, "exclude": exclude, "candidates": candidates}
    joined = {name: tf.constant(["\t".join(row) for row in column]) for name, column in lists.items()}
    return {name: value.numpy() for name, value in served["recommend"](**joined, k=tf.constant(k)).items()}


@given(st.lists(st.tuples(ids, ids, ids, st.sampled_from([-5, 0, 1, 3, 150, 2**31 - 1])), min_size=1, max_size=4))
def test_each_row_is_the_top_of_its_own_filtered_scores(trained, served, rows):
    answer, catalogue = ask(served, rows), trained.vocabulary.ids.to_pylist()
    assert answer["items"].shape == (len(rows), np.clip(max(row[3] for row in rows), 0, 1000))
    for (history, exclude, candidates, k), items, scores in zip(rows, answer["items"], answer["scores"], strict=True):
        newest = [catalogue.index(item) for item in history if item in catalogue][-6:]
        everything = np.log(trained.vocabulary.counts)
        if newest:
            everything = trained.item_matrix().numpy() @ trained(np.array([newest], np.int32)).numpy()[0]
        allowed = set(candidates if any(candidates) else catalogue).intersection(catalogue).difference(exclude)
        expected = sorted((everything[catalogue.index(item)] for item in allowed), reverse=True)[: max(k, 0)]
        shown = [item.decode() for item in items[: len(expected)]]
        assert len(allowed.intersection(shown)) == len(expected)
        np.testing.assert_allclose([everything[catalogue.index(item)] for item in shown], expected, atol=1e-4)
        np.testing.assert_allclose(scores[: len(expected)], expected, atol=1e-4)
        assert set(items[len(expected) :]) <= {b""}
        assert set(scores[len(expected) :]) <= {LOWEST}


@given(st.binary(max_size=30), st.binary(max_size=30), st.binary(max_size=30))
def test_no_bytes_raise_or_disturb_another_row(served, history, exclude, candidates):
    alone = served["serving_default"](history=tf.constant(["maps-3"]))
    lists = {"history": [history, b"maps-3"], "exclude": [exclude, b""], "candidates": [candidates, b""]}
    both = served["recommend"](**{name: tf.constant(rows) for name, rows in lists.items()}, k=tf.constant([20, 20]))
    np.testing.assert_array_equal(both["items"][1], alone["items"][0])
    assert np.isfinite(both["scores"]).all()


def test_status_tells_the_cases_apart_and_the_fallback_is_popularity(trained, served, shop):
    answer = served["serving_default"](history=tf.constant(["maps-3", "?\tmaps-3", "?", "", "\t"]))
    assert answer["status"].numpy().tolist() == [
        b"ok",
        b"skipped_unknown",
        b"unknown_history",
        *[b"empty_history"] * 2,
    ]
    items, clicks = answer["items"].numpy(), shop.train.to_lists().flatten().to_pylist()
    np.testing.assert_array_equal(items[0], items[1])
    most_clicked = sorted(map(clicks.count, set(clicks)), reverse=True)[:20]
    assert [[clicks.count(item.decode()) for item in row] for row in items[2:]] == [most_clicked] * 3


def test_a_very_long_history_is_answered_from_its_newest_known_ids(recommender):
    newest = ["skis-4", "maps-3", "boots-1", "skis-5", "tents-2", "skis-4"]
    answer = recommender.recommend(["lamps-1"] * 100_000 + newest + ["?"] * 10)
    assert answer.scores == recommender.recommend(newest).scores != recommender.recommend(newest[1:]).scores


def test_a_row_with_too_many_candidates_is_refused_and_no_other(served):
    most = ["skis-4"] * MAX_CANDIDATES
    answer = ask(served, [(["maps-3"], [], candidates, 1) for candidates in (most, [*most, "skis-5"], ["skis-5"])])
    assert answer["status"].tolist() == [b"ok", b"bad_input", b"ok"]
    assert answer["items"].tolist() == [[b"skis-4"], [b""], [b"skis-5"]]


def test_candidates_score_alike_when_the_rows_are_taken_in_chunks(trained, served, monkeypatch):
    monkeypatch.setattr("tfseq.ranking.retrieve._SCORES_PER_CHUNK", 0)
    catalogue = trained.vocabulary.ids.to_pylist()
    rows = [([catalogue[row]], [], catalogue[row : row + row % 4], 3) for row in range(20)]
    ranker = trained.ranker()
    whole, chunked = ask(served, rows), ask(ranker.serving_signatures(), rows)
    np.testing.assert_array_equal(chunked["items"], whole["items"])
    np.testing.assert_allclose(chunked["scores"], whole["scores"], atol=1e-5)


def test_an_empty_batch_is_answered(served):
    assert served["serving_default"](history=tf.constant([], tf.string))["items"].shape == (0, 20)


def test_python_arguments(recommender):
    assert recommender.recommend(["maps-3"], candidates=[]).items == []
    for history in ("maps-3", ["a\tb"], [["maps-3"]]):
        with pytest.raises(InputError, match="list of ids"):
            recommender.recommend(history)


def test_a_large_catalogue_answers_alike_without_the_models_table(trained, exported, monkeypatch):
    monkeypatch.setattr("tfseq.models.gru4rec.replayer._LARGE_CATALOGUE", 1)
    large, history = Recommender(trained), ["tents-3", "maps-2", "tents-4"]
    answer, expected = large.recommend(history), Recommender.load(exported).recommend(history)
    assert answer.items == expected.items
    assert answer.scores == pytest.approx(expected.scores, abs=1e-5)
    shapes = [tuple(used.shape) for used in large.ranker.recommend.get_concrete_function().variables]
    assert trained.item_space.table.shape not in shapes
