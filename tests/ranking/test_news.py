from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseq import Recommender
from tfseq.client import limits
from tfseq.export import saved_model
from tfseq.features.news_counters import BASIC, COLUMNS, WINDOW, Counters
from tfseq.ranking import news as news_ranking

LOWEST = np.finfo(np.float32).min
HOUR = 3600


@pytest.fixture(scope="module")
def served(rare_exported):
    return saved_model.load(rare_exported).signatures


@pytest.fixture(scope="module")
def recommender(rare_exported):
    return Recommender.load(rare_exported)


@pytest.fixture(scope="module")
def by_age(news):
    """The ids of articles that are out, newest first, and their hours."""
    hours = (news.train.clock.now - news.train.articles.published) / HOUR
    order = np.argsort(hours)[np.sort(hours) > 0]
    return news.train.ids.take(order).to_pylist(), hours[order]


def call(signature, **rows):
    return {name: value.numpy() for name, value in signature(**{k: tf.constant(v) for k, v in rows.items()}).items()}


def test_default_candidates_are_the_unread_live_articles_and_named_ones_may_have_expired(recommender, by_age):
    ids, hours = by_age
    history, expired = [ids[-1], *ids[:60:3]], ids[-5:-1]
    answer = recommender.recommend(history, k=1000)
    assert answer.status == "ok"
    assert set(answer.items) & set(ids) == {name for name, age in zip(ids, hours, strict=True) if age < 48} - set(
        history
    )
    assert sorted(recommender.recommend(history, candidates=[*expired, *expired, ids[0], "?"]).items) == sorted(expired)
    assert recommender.recommend(history[:2]).scores != recommender.recommend(history[1:2]).scores


def test_rules_name_the_articles_columns_and_a_refresh_brings_new_ones(rare, rare_exported, news, by_age, tmp_path):
    topics = {item: item.partition("-")[0] for item in news.train.ids.to_pylist()}
    articles = replace(news.train.articles, attributes=pa.table({"topic": [[topic] for topic in topics.values()]}))
    changed = SimpleNamespace(ranker=lambda: news_ranking.NewsRanker(rare, news.train.with_articles(articles)))
    saved_model.export_refreshed(changed, rare_exported, tmp_path / "2")
    recommend = partial(Recommender.load(tmp_path / "2").recommend, by_age[0][:2])
    ranking = recommend(k=1000).items
    firsts = {}
    for item in ranking:
        firsts.setdefault(topics[item], item)
    assert recommend(max_per={"topic": 1}).items == list(firsts.values())
    last = list(firsts)[-1]
    within = recommend(k=1000, where={"topic": last})
    assert within.items == [item for item in ranking if topics[item] == last]
    boosted = recommend(k=1, boost={"topic": {last: 1e20}})
    assert boosted.items == within.items[:1]
    assert boosted.scores[0] == pytest.approx(within.scores[0] + np.log(1e20), abs=1e-3)


def test_an_empty_history_gets_the_trending_articles(recommender, news):
    train = news.train
    heat = np.bincount(train.reads.items, np.exp((train.clock.seconds - train.clock.now) / 1800))
    assert recommender.recommend([], k=5).items == train.ids.take(np.argsort(-heat)[:5]).to_pylist()


def test_rows_of_any_mix_get_their_own_answers(served, recommender, by_age):
    ids = by_age[0]
    rows = [(ids[:3], [], [], 30), (ids[5:9], ids[:1], ids * 2, 200), ([], [], ids[:4], 3), (ids[:1], ids[1:9], [], 0)]
    lists = {
        name: ["\t".join(row[place]) for row in rows] for place, name in enumerate(("history", "exclude", "candidates"))
    }
    together = call(served["recommend"], **lists, k=[row[3] for row in rows])
    for (history, exclude, candidates, k), items, scores in zip(
        rows, together["items"], together["scores"], strict=True
    ):
        alone = recommender.recommend(history, k, exclude, candidates or None)
        assert [item.decode() for item in items if item] == alone.items
        np.testing.assert_allclose(scores[scores > LOWEST], alone.scores, atol=1e-4)
    default = call(served["serving_default"], history=lists["history"][:1])
    np.testing.assert_array_equal(default["items"][0], together["items"][0, :20])


def test_the_callers_counters_give_the_versions_scores_if_they_are_the_same(served, recommender, news, by_age):
    train, history, names = news.train, by_age[0][3:5], by_age[0][5:25]
    own, candidates = ([train.ids.to_pylist().index(name) for name in part] for part in (history, names))
    window = np.array([[-1] * (WINDOW - 2) + own], np.int32)
    counters = Counters(train)(window, np.array([candidates], np.int32), np.array([train.clock.now]))[0].numpy()
    ages, reads = ("\t".join(map(str, counters[:, column])) for column in range(len(BASIC)))
    lists = {"history": history, "candidates": names}
    request = {name: ["\t".join(ids)] for name, ids in lists.items()}
    answer = call(served["score_live"], **request, ages=[ages], reads=[reads], counters=[counters[:, 2:].tobytes()])
    stored = recommender.recommend(history, candidates=names)
    expected = dict(zip(stored.items, stored.scores, strict=True))
    np.testing.assert_allclose(answer["scores"][0], [expected[name] for name in names], atol=1e-3)


def test_age_and_reads_alone_move_a_score_the_right_way(served, by_age):
    first, second = by_age[0][:2]
    answer = call(
        served["score_live"],
        history=[first],
        candidates=["\t".join([second, second, second, first, "?", ""])],
        ages=["3600\t3600\t1.5e5\t1\t\t-3"],
        reads=["4\t0\t0\t1\t1\t"],
        counters=[""],
    )
    hot, quiet, stale, *left_out = answer["scores"][0]
    assert hot > quiet > stale > LOWEST
    assert (left_out, answer["status"][0]) == ([LOWEST] * 3, b"ok")


@pytest.mark.parametrize("wrong", [{"ages": "1"}, {"ages": "1\tsoon"}, {"reads": "1\t2\t3"}, {"counters": "short"}])
def test_lists_that_do_not_fit_are_reported_in_status(served, by_age, wrong):
    good = {
        "history": by_age[0][0],
        "candidates": "\t".join(by_age[0][1:3]),
        "ages": "1\t2",
        "reads": "",
        "counters": "",
    }
    answer = call(served["score_live"], **{name: [wrong.get(name, value), value] for name, value in good.items()})
    assert answer["status"].tolist() == [b"bad_input", b"ok"]
    assert (answer["scores"] > LOWEST).tolist() == [[False, False], [True, True]]


def test_a_row_with_too_much_text_is_refused_and_the_others_are_scored_as_if_alone(served, by_age):
    most = "\t".join(["Storm warning"] * (limits.MAX_TEXTS - 1) + ["Derby final"])
    longest = "a" * limits.MAX_TEXT_BYTES

    def score(texts):
        return call(served["score_text"], history=by_age[0][:1] * len(texts), texts=texts, categories=[""] * len(texts))

    answer = score([most, most + "\tOne more", longest + "a", longest, most])
    assert answer["status"].tolist() == [b"ok", b"bad_input", b"bad_input", b"ok", b"ok"]
    assert (answer["scores"] > LOWEST).sum(axis=1).tolist() == [limits.MAX_TEXTS, 0, 0, 1, limits.MAX_TEXTS]
    alone = score(["Storm warning\tDerby final"])["scores"][0]
    np.testing.assert_allclose(answer["scores"][[0, 4], -2:], [alone, alone], atol=1e-4)


numbers = st.one_of(
    st.binary(max_size=9), st.floats().map(str).map(str.encode), st.from_regex(rb"[-0-9.e]{0,40}", fullmatch=True)
)
further_bytes = 4 * (len(COLUMNS) - len(BASIC))


@given(
    st.binary(max_size=20), numbers, numbers, st.binary(min_size=further_bytes, max_size=further_bytes) | st.binary()
)
def test_no_bytes_raise_or_disturb_another_row(served, by_age, text, age, reads, counters):
    first, second = (name.encode() for name in by_age[0][:2])
    requests = {
        "score_live": {
            "candidates": (second, second),
            "ages": (age, b"9"),
            "reads": (reads, b"2"),
            "counters": (counters, b""),
        },
        "score_text": {"texts": (text, b"Storm warning"), "categories": (age, b"")},
    }
    for name, request in requests.items():
        request["history"] = (first + b"\t" + text, first)
        both, alone = (call(served[name], **{key: rows[start:] for key, rows in request.items()}) for start in (0, 1))
        assert np.isfinite(both["scores"]).all()
        assert both["scores"][1, 0] == pytest.approx(alone["scores"][0, 0], abs=1e-4)


@pytest.mark.parametrize("name", ["serving_default", "recommend", "score_live", "score_text"])
@pytest.mark.parametrize("rows", [0, 2])
def test_an_empty_batch_and_empty_rows_are_answered(served, name, rows):
    specs = served[name].structured_input_signature[1]
    answer = served[name](**{key: tf.zeros([rows], spec.dtype) for key, spec in specs.items()})
    assert {value.shape[0] for value in answer.values()} == {rows}


def test_a_shortlist_keeps_the_best_articles(rare, recommender, by_age, monkeypatch):
    monkeypatch.setattr(news_ranking, "MAX_K", 25)
    history = by_age[0][2:6]
    assert len(recommender.recommend(history, k=1000).items) > 40
    assert Recommender(rare).recommend(history, k=3).items == recommender.recommend(history, k=3).items
