"""Rules against a plain-Python answer, on a scorer whose scores are a table."""

import collections
import math

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseq import InputError, Recommender
from tfseq.client import limits
from tfseq.client.rules import join_rules, rule_list
from tfseq.export import saved_model, servability

from .table_ranker import BRANDS, FINE, IDS, ITEMS, POPULARITY, ROUGH, ROWS, SHELF, SHORTLIST, TableRanker, table_export


@pytest.fixture(scope="module")
def folder(once):
    return table_export(once)


@pytest.fixture(scope="module")
def recommender(folder):
    return Recommender.load(folder)


def ask(recommender, *rows):
    names = ("history", "types", "times", "goal", "exclude", "candidates", "rules")
    inputs = {name: tf.constant([row.get(name, "") for row in rows], tf.string) for name in names}
    reply = recommender.ranker.recommend_with(**inputs, k=tf.constant([row.get("k", 20) for row in rows], tf.int32))
    return [
        ([item.decode() for item in items if item], scores[items != b""].tolist(), status.decode())
        for items, scores, status in zip(*(reply[name].numpy() for name in ("items", "scores", "status")), strict=True)
    ]


def values_of(item, column):
    field = ROWS[item][column]
    return [] if field is None else field if isinstance(field, list) else [field]


def passes(item, where):
    for column, wanted in where.items():
        values = values_of(item, column)
        if isinstance(wanted, dict):
            if not any(wanted.get("min", -math.inf) <= value <= wanted.get("max", math.inf) for value in values):
                return False
        elif not set(values) & set(wanted):
            return False
    return True


def expected(last, k, exclude, candidates, where, max_per, boost):
    """Items and their scores."""

    def boosted(table, item):
        score = (POPULARITY[0] if last is None else table[last])[item]
        for column, factors in boost.items():
            score += sum(math.log(factors.get(value, 1)) for value in set(values_of(item, column)))
        return score

    def ranked(table, items):
        return sorted(((item, boosted(table, item)) for item in items), key=lambda pair: -pair[1])

    eligible = [item for item in candidates or range(SHELF) if item not in exclude and passes(item, where)]
    ranking = ranked(FINE if candidates else ROUGH, eligible)
    if not candidates and ranking:
        listed = ranked(FINE, [item for item, _ in ranking[:SHORTLIST]])
        rest = ranking[SHORTLIST:]
        excess = max(rest[0][1] - listed[-1][1], 0) if rest else 0
        ranking = listed + [(item, score - excess) for item, score in rest]
    counts = collections.Counter()
    kept = []
    for item, score in ranking:
        shared = [(column, value) for column in max_per for value in values_of(item, column)[:1]]
        if len(kept) < k and all(counts[pair] < max_per[pair[0]] for pair in shared):
            counts.update(shared)
            kept.append((item, score))
    return [IDS[item] for item, _ in kept], [score for _, score in kept]


PRICES = st.integers(-6, 90).map(lambda halves: halves / 2)
VALUES = {
    "category": st.sampled_from(["shoes", "shoes/boots", "top26", "leaf130", "leaf141", "Acme", "?"]),
    "brand": st.sampled_from([*BRANDS, "two", "shoes"]),
    "price": PRICES,
    "in_stock": st.sampled_from(["Y", "N"]),
}
RANGES = st.dictionaries(st.sampled_from(["min", "max"]), PRICES, min_size=1)
LISTS = {column: st.lists(values, max_size=4) for column, values in VALUES.items()}
FACTORS = st.sampled_from([0.01, 1.5, 3e4])
REQUESTS = st.fixed_dictionaries(
    {
        "last": st.sampled_from([0, 0, 1, 2, None]),
        "k": st.sampled_from([20, 0, 1, 200]),
        "exclude": st.sampled_from([range(0), range(0, ITEMS, 7)]),
        "candidates": st.sampled_from([None, None, range(2890, 2930), range(1, ITEMS, 2)]),
        "where": st.just({}) | st.fixed_dictionaries({}, optional=LISTS | {"price": RANGES | LISTS["price"]}),
        "max_per": st.dictionaries(st.sampled_from(list(VALUES)), st.sampled_from([1, 2, 30])),
        "boost": st.fixed_dictionaries(
            {}, optional={column: st.dictionaries(values, FACTORS, max_size=2) for column, values in VALUES.items()}
        ),
    }
)


def as_row(last, k, exclude, candidates, where, max_per, boost):
    return {
        "history": "" if last is None else IDS[last],
        "exclude": "\t".join(IDS[item] for item in exclude),
        "candidates": "\t".join(IDS[item] for item in candidates or ()),
        "rules": join_rules(rule_list(where, max_per, boost)),
        "k": k,
    }


@settings(max_examples=80)
@given(st.lists(REQUESTS, min_size=1, max_size=3))
def test_each_row_gets_what_plain_python_gives_it(recommender, requests):
    answers = ask(recommender, *(as_row(**request) for request in requests))
    for request, (items, scores, status) in zip(requests, answers, strict=True):
        expected_items, expected_scores = expected(**request)
        assert status in ("ok", "empty_history")
        assert items == expected_items
        assert scores == pytest.approx(expected_scores, abs=1e-4)
        assert scores == sorted(scores, reverse=True)


def test_the_list_is_filled_though_one_value_has_the_best_2500(recommender):
    answer = recommender.recommend(["i0"], max_per={"category": 1})
    assert len(answer.items) == 20
    assert answer.items == expected(0, 20, (), None, {}, {"category": 1}, {})[0]


@pytest.mark.parametrize(
    ("column", "value", "spellings"),
    [
        ("brand", "42", [42, 42.0, "42.00", np.int64(42), np.array([42.0]), b"42"]),
        ("brand", "Børg", ["BØRG", " børg ", {"børg"}]),
        ("brand", "yes", [True, "TRUE"]),
        ("price", 1.0, [1, "1", "1e0", True, {"min": "1", "max": 1}]),
        ("in_stock", "Y", [True, "yes", "True", 1, 1.0, np.True_]),
        ("in_stock", "N", [False, "no", 0]),
    ],
)
def test_spellings_of_one_value_meet(recommender, column, value, spellings):
    items, _ = expected(1, 20, (), None, {column: [value]}, {}, {})
    assert len(items) == 20
    for spelling in spellings:
        assert recommender.recommend(["i1"], where={column.title(): spelling}).items == items


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"where": {"price": 3, "colour": "red"}}, "no column 'colour'$"),
        ({"where": {"colour": []}}, "no column 'colour'"),
        ({"max_per": {"colour": 1}, "boost": {"size": {}, "brand": {"Acme": 2}}}, "no column 'colour' or 'size'$"),
        ({"where": {"price": {"max": 3}, "brand": {"max": 50}}}, "labels in 'brand'$"),
        ({"where": {"in_stock": {"min": 1}}}, "labels in 'in_stock'"),
        ({"goal": "purchase"}, "goal 'purchase'"),
        ({"where": {"price": {"below": 3}}}, "`min`, `max` or both"),
        ({"where": {"price": {"max": math.nan}}}, "must be a number"),
        ({"where": {"brand": None}}, "must be text"),
        ({"where": {"brand": range(10_000)}}, "65,536 bytes"),
        ({"where": "brand=Acme"}, "give a dict"),
        ({"max_per": {"brand": 0}}, "from 1 up"),
        ({"max_per": dict.fromkeys("abcde", 1)}, "at most 4"),
        ({"max_per": {"brand": 1}, "candidates": range(10_001)}, "at most 10,000 candidates"),
        *(({"boost": {"brand": {"Acme": factor}}}, "above 0") for factor in (0, -1, math.nan, math.inf, "much")),
    ],
)
def test_a_rule_that_cannot_be_obeyed_is_an_error_that_names_its_cause(recommender, keywords, cause):
    with pytest.raises(InputError, match=cause):
        recommender.recommend(["i1"], **keywords)


def test_a_faulty_text_gets_a_status_and_no_items(recommender):
    bad = [
        *(f"boost\tbrand\tAcme\t{factor}" for factor in ("0", "-1", "nan", "inf", "1e999", "1e-999", "", "1" * 40)),
        *(f"max_per\tbrand\t{limit}" for limit in ("0", "-1", "1.5", "", "9" * 12)),
        *("min\tbrand\t1", "max\tprice\tyes", "where\tbrand", "where brand Acme", "sort\tprice\t1"),
        b"where\tbrand\t\xff",
        "max_per\tbrand\t1\n" * (limits.MAX_CAPS + 1),
        "where\tbrand\t" + "a" * limits.MAX_RULE_BYTES,
    ]
    by_hand = "where\tbrand\tacme\r\nwhere\tbrand\t42\n\nmax\tprice\t1e999\nmax_per\tbrand\t2\r\n"
    *answers, unknown, sound = ask(recommender, *({"rules": text} for text in (*bad, "max_per\t?\t1", by_hand)))
    assert answers == [([], [], "bad_input")] * len(bad)
    assert unknown == ([], [], "unknown_column")
    assert sound[0] == expected(None, 20, (), None, {"brand": ["Acme", "42"], "price": {}}, {"brand": 2}, {})[0]
    assert ask(recommender) == []


def test_more_rows_than_a_chunk_keep_their_own_rules(recommender):
    rows = [
        {"history": "i1", "rules": f"where\tbrand\t{brand}" if brand else "", "candidates": candidates, "k": 2}
        for brand in ("Acme", "", "42")
        for candidates in ("", "\t".join(IDS[:40]))
    ]
    alone = [ask(recommender, row)[0] for row in rows]
    assert ask(recommender, *rows * 200) == alone * 200


def test_where_and_boost_hold_across_the_parts_of_a_long_list_of_candidates(recommender):
    rules = {"where": {"price": {"max": 9}}, "boost": {"brand": {"Acme": 50}}}
    answer = recommender.recommend(["i2"], candidates=[*IDS[:1500], *range(10_000), *IDS[1500:]], **rules)
    assert answer.items == expected(2, 20, (), range(ITEMS), max_per={}, **rules)[0]


def test_a_refresh_brings_new_columns_and_values_into_the_same_graph(folder, tmp_path):
    rows = [{"colour": ["Red" if item % 500 == 0 else "blue"]} for item in range(ITEMS)]
    saved_model.export_refreshed(TableRanker(rows), folder, tmp_path / "2")
    graph = (tmp_path / "2" / "saved_model.pb").read_bytes()
    assert graph == (folder / "saved_model.pb").read_bytes()
    assert not any(word in graph.lower() for word in (b"acme", b"in_stock"))
    assert servability.objections(tmp_path / "2") == []
    refreshed = Recommender.load(tmp_path / "2")
    assert sorted(refreshed.recommend(["i1"], where={"colour": "red"}).items) == sorted(IDS[::500])
    with pytest.raises(InputError, match="no column 'brand'"):
        refreshed.recommend(["i1"], where={"brand": "Acme"})


def test_a_model_without_a_catalogue_knows_no_column():
    with pytest.raises(InputError, match="no column 'brand'"):
        Recommender(TableRanker(None)).recommend(["i1"], max_per={"brand": 1})
