"""What a news model trains on: each read, beside articles that the reader could have read instead."""

from typing import NamedTuple

import numpy as np

from tfseq.data.indices import UNKNOWN
from tfseq.data.news import News

# Taken from the score of a negative that may not be used, which then weighs nothing.
BARRED = 1e4
_RECENT_READS = 600
_REDRAWS = 3
# One of so many negatives comes from all articles.
_NEGATIVES_PER_ANY = 10


class Choices(NamedTuple):
    candidates: np.ndarray  # [reads, 1 + negatives] the article that was read, then those that were not
    corrections: np.ndarray  # the same shape; to be taken from their scores


def trainable_reads(news: News, limit: int) -> np.ndarray:
    """The places of the newest `limit` targets that have a history, oldest first."""
    reads = news.reads.target_events()
    reads = reads[news.reads.positions[reads] > 0]
    return reads[np.argsort(news.clock.seconds[reads], kind="stable")[-limit:]]


def uniform_choices(news: News, reads: np.ndarray, negatives: int, random: np.random.Generator) -> Choices:
    """The paper's: negatives from all the articles that anyone has read, and that this reader never does."""
    pool = np.unique(news.reads.items)
    last_reads = news.reads.offsets[news.reads.owners[reads] + 1] - 1
    drawn = random.choice(pool, (len(reads), negatives))
    for _ in range(_REDRAWS):
        drawn = np.where(news.has_read(last_reads, drawn), random.choice(pool, drawn.shape), drawn)
    barred = np.where(news.has_read(last_reads, drawn), BARRED, 0.0)
    return Choices(np.c_[news.reads.items[reads], drawn], np.c_[np.zeros(len(reads)), barred].astype(np.float32))


def shown_choices(news: News, reads: np.ndarray, negatives: int, random: np.random.Generator) -> Choices:
    """For reads that came from a list: what their readers passed over in it."""
    assert news.shown is not None
    passed = news.shown.passed(news.shown.lists_of(news.reads, reads), news.ids, negatives, random)
    is_out = news.clock.born[passed] < news.clock.seconds[reads, None]
    is_usable = (passed != UNKNOWN) & is_out & ~news.has_read(reads, passed)
    own = news.reads.items[reads, None]
    corrections = np.c_[np.zeros(len(reads)), np.where(is_usable, 0.0, BARRED)]
    return Choices(np.c_[own, np.where(is_usable, passed, own)], corrections.astype(np.float32))


def _counts_of(negatives: int) -> tuple[int, int, int]:
    """How many are drawn from the recent reads, from the live articles, and from all. They stand in that order."""
    any_count = max(1, negatives // _NEGATIVES_PER_ANY)
    recent_count = (negatives - any_count) // 2
    return recent_count, negatives - any_count - recent_count, any_count


def peer_count(negatives: int) -> int:
    """So many of the first live negatives are what others had just read: as fresh and as popular as the read one."""
    return _counts_of(negatives)[0]


def live_choices(news: News, reads: np.ndarray, negatives: int, random: np.random.Generator) -> Choices:
    """Negatives that were live at the read: half drawn evenly, and half from the reads just before it.

    A tenth come from all that were out, so that the model can also score an expired one that a caller names. One that
    was not yet out is no negative: the model would learn to bury what is new.
    The corrections are the log of each candidate's expected number of draws.
    """
    recent_count, live_count, any_count = _counts_of(negatives)
    moments = news.clock.seconds[reads, None]
    by_age, first_live, live_end = news.clock.live_at(moments)
    by_time = np.argsort(news.clock.seconds, kind="stable")
    recent_end = np.searchsorted(news.clock.seconds[by_time], moments)
    first_recent = np.maximum(recent_end - _RECENT_READS, 0)

    def draw(pool: np.ndarray, starts: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
        places = random.integers(starts, np.maximum(ends, starts + 1), (len(reads), count))
        return np.where(starts < ends, pool[np.minimum(places, len(pool) - 1)], news.reads.items[reads, None])

    candidates = np.c_[
        news.reads.items[reads],
        draw(news.reads.items[by_time], first_recent, recent_end, recent_count),
        draw(by_age, first_live, live_end, live_count),
        draw(by_age, np.zeros_like(live_end), live_end, any_count),
    ]
    read_keys = np.sort(news.reads.items[by_time].astype(np.int64) * len(by_time) + np.arange(len(by_time)))
    before_start = np.searchsorted(read_keys, candidates * len(by_time) + first_recent)
    before_end = np.searchsorted(read_keys, candidates * len(by_time) + recent_end)
    ages = moments - news.clock.born[candidates]
    draws = (
        live_count * (ages <= news.clock.live_seconds) / np.maximum(live_end - first_live, 1)
        + recent_count * (before_end - before_start) / np.maximum(recent_end - first_recent, 1)
        + any_count / np.maximum(live_end, 1)
    )
    is_barred = news.has_read(reads, candidates) & (np.arange(1 + negatives) > 0)
    return Choices(candidates, np.where(is_barred, BARRED, np.log(draws)).astype(np.float32))
