"""Brings a model's stored news up to date with a log. Stored readers have no keys, so reads are matched one by one."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.catalogue import Catalogue
from tfseq.data.log import Log
from tfseq.data.news.container import News
from tfseq.data.news.shown import timed_keys
from tfseq.data.sessions import Sessions, equals_before
from tfseq.data.settings import NewsSettings
from tfseq.data.strays import is_in_bulk
from tfseq.data.times import MICROSECONDS

# A refreshed model keeps, and a model counts, so many of the newest reads.
KEPT_READS = 1_000_000
# If more of the stored readers are missing from a log, it is another log: one with other ids or times.
_MOST_REMOVED_SHARE = 0.5


class Newest(NamedTuple):
    """What a refresh takes in."""

    articles: Catalogue | None
    vectors: Path | None
    log: Log | None
    dropped: dict[str, int]  # of the articles' rows
    is_whole_log: bool = False  # whether `log` is the config's, and so lacks only the readers who were removed


def without_strays(news: News) -> News:
    if not news.has_clock or news.reads.times is None:
        return news
    return news.reads_where(is_in_bulk(news.reads.times))


def merged(own: News, newest: Newest, settings: NewsSettings) -> tuple[News, dict[str, int]]:
    """`own` with the newest articles and reads, and how many rows were dropped for what reason.

    A read that both hold counts once. With new articles, none has a vector.
    """
    log = newest.log
    articles = own.articles
    if newest.articles:
        articles = articles.updated(newest.articles, _end_of_bulk(own.reads, log))
    news = News.of(own.reads, articles, settings)
    if log is None:
        return news, dict(newest.dropped)

    recent = News.from_log(log, articles, settings)
    news.check_same_kind_of_time(recent)
    if newest.is_whole_log:
        news = without_readers(news, removed_readers(news, log))
    joined = with_reads_of(news, recent)
    news = without_strays(joined)

    dropped = newest.dropped | recent.dropped_from(log)
    strays = len(joined.reads.items) - len(news.reads.items)
    if strays:
        dropped["stray_time"] = dropped.get("stray_time", 0) + strays
    return news, dropped


def with_reads_of(news: News, recent: News) -> News:
    """The reads of both, which have the same articles, all as targets. A read that both hold counts once."""
    older = news.reads_where(~_is_read_again(news.reads, recent.reads))
    joined = older.reads.followed_by(recent.reads)
    return recent.with_reads(replace(joined, users=np.arange(len(joined)))).all_as_targets()


def removed_readers(news: News, log: Log, removed_later: Sequence[Sessions] = ()) -> np.ndarray:
    """[readers] whether one has a read that `log` lacks, in the span of time that it covers.

    Args:
        removed_later: the reads of the removed readers of newer models. They show whose older reads these are.
    """
    reads = news.reads
    nobody = np.zeros(len(reads), bool)
    if (reads.times is not None) != log.has_global_time:
        return nobody
    if reads.times is None:
        logged = News.of(log.all_sessions, news.articles, news.settings)
        is_missing = ~_is_read_again(reads, logged.reads)
    else:
        is_covered = (log.times.min() <= reads.times) & (reads.times <= log.times.max())
        is_missing = is_covered & ~_is_among(reads, log.all_sessions)
        is_last_read = reads.positions == reads.lengths[reads.owners] - 1
        for later in removed_later:
            if later.times is not None:
                is_missing |= is_last_read & ~is_covered & _is_among(reads, later)
    is_removed = np.bincount(reads.owners[is_missing], minlength=len(reads)) > 0
    return is_removed if is_removed.mean() <= _MOST_REMOVED_SHARE else nobody


def without_readers(news: News, is_removed: np.ndarray) -> News:
    """Without these [readers]. The articles keep their ages."""
    if not is_removed.any():
        return news
    return news.reads_where_keeping_ages(~is_removed[news.reads.owners])


def _is_among(reads: Sessions, others: Sessions) -> np.ndarray:
    """[reads] whether `others` hold a read of the same article at the same time."""
    other_keys = pa.array(_timed_keys(others.indexed_by_ids(reads.ids)))
    return pc.is_in(_timed_keys(reads), other_keys).to_numpy(zero_copy_only=False)


def _end_of_bulk(reads: Sessions, log: Log | None) -> float:
    """The newest moment that is no stray, in seconds. Without a clock it is the wall clock's."""
    if not reads.has_clock or reads.times is None:
        return time.time()
    times = reads.times if log is None else np.append(reads.times, log.times)
    return float(times[is_in_bulk(times)].max()) / MICROSECONDS


def _is_read_again(reads: Sessions, recent: Sessions) -> np.ndarray:
    """[reads] whether `recent` holds it too. Each recent read stands for one of them at most."""
    if reads.times is None or recent.times is None:
        # Without times, a reader is known again by a history that begins with the stored one.
        return _is_matched(reads.fingerprints(), recent.running_fingerprints())[reads.owners]
    return _is_matched(_timed_keys(reads), _timed_keys(recent))


def _timed_keys(reads: Sessions) -> np.ndarray:
    assert reads.times is not None
    return timed_keys(reads.items, reads.times)


def _is_matched(keys: np.ndarray, other_keys: np.ndarray) -> np.ndarray:
    """Whether each of `keys` has one of `other_keys` to itself."""
    other_keys = np.sort(other_keys)
    other_equals = np.searchsorted(other_keys, keys, side="right") - np.searchsorted(other_keys, keys)
    return equals_before(keys) < other_equals
