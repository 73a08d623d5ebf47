"""The impressions protocol: order each list that a reader was shown, and see where the clicks land."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.news import News
from tfseq.data.reading.impressions import Impressions
from tfseq.data.sessions import Sessions, offsets_of
from tfseq.data.times import MICROSECONDS
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.news.lists import TRENDING, Judge, Lists, chunks, packed_left
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import Progress

CUTOFF = 10
_SOME_DATE = 10**9 * MICROSECONDS


def rank_impressions(rankers: Mapping[str, Ranker], log: News, impressions: Impressions) -> Evaluation:
    """A click counts as a read from its time on, and an article is out once it has been shown."""
    items = indices_in(log.ids, impressions.shown)
    lists_of = np.repeat(np.arange(len(impressions.times)), impressions.lengths)
    earlier, times = _on_one_clock(log, impressions)
    published = np.append(earlier.clock.came_out, np.inf)
    np.minimum.at(published, items, times[lists_of] / MICROSECONDS - 1)
    earlier = replace(earlier, articles=earlier.articles.dated(published[:-1]))
    clicks = np.flatnonzero(impressions.is_clicked)
    ones = np.ones(len(clicks), int)
    readers = impressions.readers[lists_of[clicks]]
    click_times = times[lists_of[clicks]]
    clicked = Sessions(log.ids, items[clicks], ones, ones, times=click_times, users=readers)
    news = earlier.continued(News.of(clicked, earlier.articles, log.settings))

    judge = Judge(news, news, knows_readers_times=log.has_clock)
    judge.add_models(rankers)
    judge.add_cheap_baselines(with_trending=True)
    owners, ends, lengths = _histories_at(news, impressions.readers, times)
    offsets = offsets_of(impressions.lengths)
    width = int(impressions.lengths.max())
    totals: dict[str, list[np.ndarray]] = {name: [] for name in judge.scorers}
    progress = Progress("evaluating", len(times))
    # Lists of about one length go together.
    order = np.argsort(impressions.lengths, kind="stable")
    for part in (order[run] for run in chunks(len(times), width)):
        places = np.minimum(offsets[part, None] + np.arange(width), len(items) - 1)
        places = packed_left(places, (np.arange(width) < impressions.lengths[part, None]) & (items[places] != UNKNOWN))
        is_listed = places != UNKNOWN
        candidates = np.where(is_listed, items[places], UNKNOWN)
        is_clicked = is_listed & impressions.is_clicked[places]
        lists = Lists(owners[part], ends[part], lengths[part], times[part] / MICROSECONDS, candidates)
        for name, scores in judge.scores(lists).items():
            totals[name].append(list_figures(scores, is_clicked, is_listed))
        progress.advance(len(part))
    per_list = {name: np.concatenate(parts) for name, parts in totals.items()}
    count = len(per_list[TRENDING])
    if not count:
        raise InputError("no shown list has both a click and a non-click among the known articles. Check the ids.")
    keys = ("auc", "list_mrr", "ndcg_5", "ndcg")
    figures = {name: dict(zip(keys, values.mean(axis=0).tolist(), strict=True)) for name, values in per_list.items()}
    return Evaluation(CUTOFF, count, len(times) - count, figures, "impressions", TRENDING)


def _on_one_clock(log: News, impressions: Impressions) -> tuple[News, np.ndarray]:
    """The log and the lists' times. After a log without a clock, clicks go on at the pace of its reads."""
    if not log.has_clock:
        pace = log.clock.now / len(log.reads.items) * impressions.is_clicked.sum() / len(impressions.times)
        seconds = log.clock.now + pace * (1 + np.searchsorted(impressions.times, impressions.times))
        reads = replace(log.reads, times=_as_dates(log.clock.seconds))
        undated = log.articles.dated(np.full(len(log.ids), np.inf))
        return replace(log, reads=reads, articles=undated), _as_dates(seconds)
    if impressions.times[0] < log.clock.seconds.max() * MICROSECONDS:
        raise InputError("the impressions begin before the log ends, so the model may have learnt from their clicks.")
    return log, impressions.times


def _as_dates(seconds: np.ndarray) -> np.ndarray:
    return _SOME_DATE + np.round(seconds * MICROSECONDS).astype(np.int64)


def _histories_at(news: News, readers: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each reader's place, and the end and length of what they had read before each time."""
    assert news.reads.times is not None and news.reads.users is not None
    by_reader = np.argsort(news.reads.users)
    owners = by_reader[np.minimum(np.searchsorted(news.reads.users, readers, sorter=by_reader), len(news.reads) - 1)]
    moments = np.unique(news.reads.times)
    span = len(moments) + 1
    ends = np.searchsorted(
        news.reads.owners * span + np.searchsorted(moments, news.reads.times),
        owners * span + np.searchsorted(moments, times),
    )
    return owners, ends, np.where(news.reads.users[owners] == readers, ends - news.reads.offsets[owners], 0)


def list_figures(scores: np.ndarray, is_clicked: np.ndarray, is_listed: np.ndarray) -> np.ndarray:
    """[lists with both a click and a non-click, 4]: AUC, MRR, NDCG@5 and NDCG@10, as the MIND benchmark defines them.

    A tie counts half in the AUC, and against the click in the others.
    """
    is_passed = is_listed & ~is_clicked
    rows, columns = np.nonzero(is_clicked & is_passed.any(axis=1, keepdims=True))
    own = scores[rows, columns][:, None]
    beaten = ((scores[rows] < own) + 0.5 * (scores[rows] == own)) * is_passed[rows]
    is_ahead = (scores[rows] > own) | (
        (scores[rows] == own) & (is_passed[rows] | (np.arange(scores.shape[1]) < columns[:, None]))
    )
    ranks = 1 + (is_ahead & is_listed[rows]).sum(axis=1)
    _, lists, clicks = np.unique(rows, return_inverse=True, return_counts=True)
    best = np.cumsum(1 / np.log2(np.arange(2, CUTOFF + 2)))
    return np.stack(
        [
            np.bincount(lists, beaten.sum(axis=1) / is_passed[rows].sum(axis=1)) / clicks,
            np.bincount(lists, 1 / ranks) / clicks,
            *(
                np.bincount(lists, (ranks <= k) / np.log2(1 + ranks)) / best[np.minimum(clicks, k) - 1]
                for k in (5, CUTOFF)
            ),
        ],
        axis=1,
    )
