"""Stored readers have no keys, and must still be known again in a log."""

from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseq import read_news
from tfseq.data.news.merging import Newest, merged, removed_readers
from tfseq.data.reading.load import load_log
from tfseq.data.settings import NewsSettings

START = 1_700_000_000
ARTICLES = pd.DataFrame({"id": list("abcdef")})
# Few moments, so that readers often read the same article at the same time.
READS = st.lists(
    st.tuples(st.integers(1, 6), st.sampled_from("abcdef"), st.integers(START, START + 5)),
    min_size=1,
    max_size=30,
    unique_by=lambda read: read[:2],
)


def table(rows):
    return pd.DataFrame(rows, columns=["user", "article", "time"])


def log_of(rows):
    return load_log(table(rows), NewsSettings(), by_reader=True)


def histories(reads):
    return sorted("".join(ids) for ids in reads.to_lists().to_pylist())


@settings(max_examples=12)
@given(READS, st.integers(START, START + 5))
def test_a_read_that_both_hold_counts_once(reads, overlap_start):
    stored = [read for read in reads if read[2] <= overlap_start + 1] or reads
    recent = [read for read in reads if read[2] >= overlap_start] or reads
    news, _ = merged(read_news(table(stored), ARTICLES), Newest(None, None, log_of(recent), {}), NewsSettings())
    found = zip(news.ids.take(news.reads.items).to_pylist(), news.reads.times // 10**6, strict=True)
    assert Counter(found) == Counter(read[1:] for read in reads)


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_reader_whom_the_log_has_lost_is_forgotten_whole(has_clock):
    lists = {"gone": "abc", "stays": "ab", "too": "de", "third": "f"}
    rows = [(user, item, START * has_clock + step) for user, own in lists.items() for step, item in enumerate(own)]
    news = read_news(table(rows), ARTICLES)
    later = [row for row in rows if row[0] != "gone"] + [("too", "a", START * has_clock + 2)]
    assert histories(news.reads.take(removed_readers(news, log_of(later)))) == ["abc"]
    refreshed, _ = merged(news, Newest(None, None, log_of(later), {}, is_whole_log=True), NewsSettings())
    assert histories(refreshed.reads) == ["ab", "dea", "f"]
    with_other_ids = log_of([(user, "x" + item, time) for user, item, time in rows])
    assert not removed_readers(news, with_other_ids).any()


def test_a_removed_reader_is_followed_back_to_a_model_that_is_older_than_the_log():
    lists = {"gone": "abc", "stays": "def", "too": "fed"}
    rows = [(user, item, START + step) for user, own in lists.items() for step, item in enumerate(own)]
    older = read_news(table([row for row in rows if row[2] <= START + 1]), ARTICLES)
    newer = read_news(table([row for row in rows if row[2] >= START + 1]), ARTICLES)
    log = log_of([row for row in rows if row[2] == START + 2 and row[0] != "gone"])
    removed_later = [newer.reads.take(removed_readers(newer, log))]
    assert histories(older.reads.take(removed_readers(older, log, removed_later))) == ["ab"]
