"""Brings a model's stored news up to date with a log. Stored readers have no keys, so reads are matched one by one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfseq.data.articles import Articles
from tfseq.data.log import Log
from tfseq.data.news import News
from tfseq.data.sessions import Sessions, equals_before, scrambled
from tfseq.data.settings import NewsSettings
from tfseq.data.strays import is_in_bulk
from tfseq.data.times import MICROSECONDS
from tfseq.data.vocabulary import indices_in
from tfseq.errors import InputError

# If more of the stored readers are missing from a log, it is another log: one with other ids or times.
_MOST_REMOVED_SHARE = 0.5


class Newest(NamedTuple):
    """What a refresh takes in."""

    articles: Articles | None
    vectors: Path | None
    log: Log | None
    dropped: dict[str, int]  # of the articles' rows
    is_whole_log: bool = False  # whether `log` is the config's, and so lacks only the readers who were removed


def without_strays(news: News) -> News:
    if not news.has_clock or news.times is None:
        return news
    return news.reads_where(is_in_bulk(news.times))


def merged(own: News, newest: Newest, settings: NewsSettings) -> tuple[News, dict[str, int]]:
    """`own` with the newest articles and reads, and how many rows were dropped for what reason.

    A read that both hold counts once. With new articles, none has a vector.
    """
    log, dropped = newest.log, dict(newest.dropped)
    articles = own.articles
    if newest.articles:
        articles = articles.updated(newest.articles, _end_of_bulk(own, log))
    news = replace(own, settings=settings).about(articles)
    if log is None:
        return news, dropped

    recent = News.from_log(log, articles, settings)
    if news.has_clock != recent.has_clock:
        raise InputError("only one of the two logs of reads has real times. Give both the same kind of time.")
    if newest.is_whole_log:
        news = without_readers(news, removed_readers(news, log))
    joined = _joined(news.reads_where(~_is_read_again(news, recent)), recent)
    news = without_strays(joined)
    dropped |= recent.dropped_from(log)
    if strays := len(joined.items) - len(news.items):
        dropped["stray_time"] = dropped.get("stray_time", 0) + strays
    return news, dropped


def removed_readers(news: News, log: Log, removed_later: Sequence[News] = ()) -> np.ndarray:
    """[readers] whether one has a read that `log` lacks, in the span of time that it covers.

    Args:
        removed_later: the removed readers of newer models. They show whose older reads these are.
    """
    sessions, nobody = log.all_sessions, np.zeros(len(news), bool)
    if (news.times is None) != (log.summary.time_kind == "order within a session"):
        return nobody
    if news.times is None:
        own_reads = News.of(sessions, np.arange(len(sessions)), None, news.articles, news.settings)
        is_missing = ~_is_read_again(news, own_reads)
    else:
        is_covered = (log.times.min() <= news.times) & (news.times <= log.times.max())
        is_missing = is_covered & ~_is_among(news, news.times, sessions, log.times)
        is_last_read = news.positions == news.lengths[news.owners] - 1
        for later in removed_later:
            if later.times is not None:
                is_missing |= is_last_read & ~is_covered & _is_among(news, news.times, later, later.times)
    is_removed = np.bincount(news.owners[is_missing], minlength=len(news)) > 0
    return is_removed if is_removed.mean() <= _MOST_REMOVED_SHARE else nobody


def without_readers(news: News, is_removed: np.ndarray) -> News:
    return news.only(~is_removed[news.owners]) if is_removed.any() else news


def _is_among(reads: Sessions, times: np.ndarray, others: Sessions, other_times: np.ndarray) -> np.ndarray:
    """[reads] whether `others` hold a read of the same article at the same time."""
    other_keys = _timed_keys(indices_in(reads.ids, others.ids)[others.items], other_times)
    return pc.is_in(_timed_keys(reads.items, times), pa.array(other_keys)).to_numpy(zero_copy_only=False)


def _end_of_bulk(own: News, log: Log | None) -> float:
    """The newest moment that is no stray, in seconds; infinite without a clock."""
    if not own.has_clock or own.times is None:
        return np.inf
    times = own.times if log is None else np.append(own.times, log.times)
    return float(times[is_in_bulk(times)].max()) / MICROSECONDS


def _is_read_again(news: News, recent: News) -> np.ndarray:
    """[reads of `news`] whether `recent` holds it too. Each recent read stands for one of them at most."""
    if news.times is None or recent.times is None:
        # Without times, a reader is known again by a history that begins with the stored one.
        return _is_matched(news.fingerprints(), recent.running_fingerprints())[news.owners]
    return _is_matched(_timed_keys(news.items, news.times), _timed_keys(recent.items, recent.times))


def _timed_keys(items: np.ndarray, times: np.ndarray) -> np.ndarray:
    return scrambled(scrambled(items) + times.astype(np.uint64))


def _is_matched(keys: np.ndarray, other_keys: np.ndarray) -> np.ndarray:
    """Whether each of `keys` has one of `other_keys` to itself."""
    other_keys = np.sort(other_keys)
    other_equals = np.searchsorted(other_keys, keys, side="right") - np.searchsorted(other_keys, keys)
    return equals_before(keys) < other_equals


def _joined(news: News, recent: News) -> News:
    """The readers of both, who read the same articles."""
    lengths = np.append(news.lengths, recent.lengths)
    return replace(
        news,
        items=np.append(news.items, recent.items),
        lengths=lengths,
        context=np.zeros_like(lengths),
        readers=np.arange(len(lengths)),
        times=None if news.times is None or recent.times is None else np.append(news.times, recent.times),
    )
