import math

import pytest

from tfseq import Recommender, Sessions
from tfseq.evaluation.baselines.sessions import BASELINES, ItemKNN, SessionKNN, SessionPopularity

TRAIN = Sessions.from_lists([list("abab"), list("abc"), list("acd"), list("de"), list("aee")])


def scores(model, history):
    answer = Recommender(model).recommend(list(history))
    return {item: score for item, score in zip(answer.items, answer.scores, strict=True) if score}


def test_session_popularity_breaks_ties_by_the_logs_counts():
    assert list(scores(SessionPopularity(TRAIN), "cdbd"))[:4] == list("dbca")


def test_item_knn_is_the_shrunk_cosine_to_the_last_click():
    root_8 = math.sqrt(4 * 2)
    expected = {"b": 2 / (root_8 + 3), "c": 2 / (root_8 + 3), "d": 1 / (root_8 + 3), "e": 1 / (root_8 + 3)}
    assert scores(ItemKNN(TRAIN, shrinkage=3), "ea") == pytest.approx(expected)


def test_session_knn_sums_the_similarities_of_the_nearest_sessions():
    # After c, then d: "acd" shares both, and "de" the newer one; "abc" is third and left out.
    acd, de = (1 + 1 / 2) / math.sqrt(3), 1 / math.sqrt(2)
    assert scores(SessionKNN(TRAIN, neighbours=2), "cd") == pytest.approx({"d": acd + de, "a": acd, "c": acd, "e": de})


def test_session_knn_looks_only_at_each_items_newest_sessions():
    assert set(scores(SessionKNN(TRAIN, recent=1), "a")) == {"a", "e"}


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_beats_popularity_on_the_shop(shop, name):
    figures = Recommender(BASELINES[name](shop.train)).evaluate(shop.validation).figures
    assert figures["model"]["mrr"] > figures["popularity"]["mrr"]
