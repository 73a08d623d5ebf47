import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseq import read_news
from tfseq.features.news_counters import COLUMNS, MAX_AGE, WINDOW, Counters

START = 1_700_000_000
ARTICLES = pd.DataFrame({"id": list("abcde")})
logs = st.lists(st.tuples(st.sampled_from("uvwx"), st.sampled_from("abcd"), st.integers(0, 9)), min_size=1, max_size=14)


def made(rows):
    frame = pd.DataFrame(
        [(user, item, START + 700 * step) for user, item, step in rows], columns=["user", "item", "time"]
    )
    return read_news(frame, ARTICLES)


def asked(counters, history, now, read_seconds=None):
    padded = np.array([[-1] * (WINDOW - len(history)) + history], np.int32)
    if read_seconds:
        read_seconds = np.array([[0.0] * (WINDOW - len(history)) + read_seconds])
    return counters(padded, np.arange(5, dtype=np.int32)[None], np.array([float(now)]), read_seconds)[0].numpy()


@settings(max_examples=15)
@given(logs, st.integers(0, 10))
def test_counters_are_those_of_a_plain_replay(rows, step):
    news, now = made(rows), START + 700 * step
    reads = [
        (user, item, time)
        for user, item, time in zip(news.reads.owners, news.reads.items, news.clock.seconds, strict=True)
    ]
    known = [read for read in reads if read[2] < now]

    def heat(article, decay):
        return sum(math.exp((time - now) / decay) for _, item, time in known if item == article)

    def pairs(first, second):
        """How many reads later `second` came, and how long ago, for each reader of both."""
        return [
            (j - i, now - b[2])
            for i, a in enumerate(known)
            for j, b in enumerate(known)
            if j > i and a[0] == b[0] and (a[1], b[1]) == (first, second)
        ]

    for article, row in enumerate(asked(Counters(news), [1, 0], now)):
        near = [
            sum(math.exp(-wait / 1200) / lag for lag, wait in pairs(own, article) + pairs(article, own))
            / (heat(own, 1800) + 2)
            for own in (1, 0)
        ]
        expected = {
            "age": max([now - time for _, item, time in known if item == article], default=MAX_AGE),
            "reads": heat(article, 1800),
            "reads_8h": heat(article, 28_800),
            "reads_ever": heat(article, math.inf),
            "site_reads": sum(heat(other, 1800) for other in range(5)),
            "next_last": sum(lag == 1 for lag, _ in pairs(0, article)) / (heat(0, math.inf) + 5),
            "before_last": len(pairs(article, 0)) / (heat(0, math.inf) + 5),
            "near_lately_mean": (0.8 * near[0] + near[1]) / 1.8,
        }
        assert {name: row[COLUMNS.index(name)] for name in expected} == pytest.approx(expected, rel=1e-4, abs=1e-7)


@settings(max_examples=10)
@given(logs)
def test_a_version_keeps_what_the_whole_log_says_at_its_end(rows):
    news = made(rows)
    kept, whole = (asked(Counters(news, only_now), [2, 0], news.clock.now) for only_now in (True, False))
    np.testing.assert_allclose(kept, whole, rtol=1e-4, atol=1e-7)


def test_the_readers_own_times():
    news, now = made([("u", "a", 0), ("u", "b", 8), ("u", "c", 9)]), START + 6400
    counters = asked(Counters(news), [0, 1, 2], now, [START, START + 5600.0, START + 6300.0])
    of_b = dict(zip(COLUMNS, counters[1], strict=True))
    expected = {"idle": 100, "since_visit": 6400, "visit_reads": 2, "reads_since_born": 1, "younger_articles": 1}
    assert {name: of_b[name] for name in expected} == expected
