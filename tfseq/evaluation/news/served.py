"""The served protocol: refresh a model now and then, and ask `serving_default` until the next refresh is due."""

import contextlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfseq.data.news import News
from tfseq.data.news.merging import KEPT_READS
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.news.lists import TRENDING
from tfseq.evaluation.news.top_lists import ranks_in, served_lists, trending_lists, unread_shares
from tfseq.evaluation.ranks import Ranks
from tfseq.export import saved_model
from tfseq.export.graph_runner import SessionModel
from tfseq.models.base import Model
from tfseq.ranking.unread import TOP_PLACES
from tfseq.support.progress import Progress

INTERVAL_MINUTES = (5, 15, 60, 240)
REFRESHES = 12
_READS_PER_INTERVAL = 2000
_MINUTE = 60


def rank_served(model: Model, news: News, refreshes: int = REFRESHES) -> Evaluation:
    """The figures for each interval between refreshes. `model` is left with the reads of the last refresh.

    Each refresh stands for one of every interval: it is asked about the reads that follow within that time.

    Args:
        news: with the reads that `model` has learnt from as context.
        refreshes: how many are tried, at even steps over the targets' time.
    """
    check_replayable(news)
    random = np.random.default_rng(0)
    targets = _asked_reads(news)
    seconds = news.clock.seconds[targets]
    intervals = [minutes for minutes in INTERVAL_MINUTES if 2 * minutes * _MINUTE <= np.ptp(seconds)]
    moments = np.linspace(seconds.min(), seconds.max() - intervals[-1] * _MINUTE, refreshes)
    waits = seconds - moments[:, None]
    # For each interval, [cases, 2]: the number of a refresh, and the place among `targets` of a read after it.
    cases = {
        minutes: random.permutation(np.argwhere((waits >= 0) & (waits < minutes * _MINUTE)))[:_READS_PER_INTERVAL]
        for minutes in intervals
    }

    ranks = defaultdict(list)
    unread = defaultdict(list)
    for number, (known, version) in enumerate(_versions(model, news, moments, arrivals(news, random))):
        for minutes, own in cases.items():
            reads = targets[own[own[:, 0] == number, 1]]
            if not len(reads):
                continue
            trending = trending_lists(known, known.clock.is_live_now(), news, reads)
            for name, lists in (("model", served_lists(version, news, reads)), (TRENDING, trending)):
                ranks[_row(name, minutes)].append(ranks_in(lists, news.reads.items[reads]))
                unread[_row(name, minutes)].append(unread_shares(lists, known))
    joined = {row: np.concatenate(parts) for row, parts in ranks.items()}
    evaluation = Ranks("served", TOP_PLACES, _row(TRENDING, intervals[0]), joined).evaluation()
    for row, figures in evaluation.figures.items():
        figures["unread"] = float(np.concatenate(unread[row]).mean())
    return replace(evaluation, predictions=sum(map(len, cases.values())))


def check_replayable(news: News) -> None:
    if news.protocol != "live":
        raise InputError("refreshes can be replayed only on a log with real times, under the protocol 'live'.")
    if np.ptp(news.clock.seconds[_asked_reads(news)]) < 2 * INTERVAL_MINUTES[0] * _MINUTE:
        raise InputError("the held-out reads span too short a time to replay refreshes. Give data.test_events.")


def _asked_reads(news: News) -> np.ndarray:
    targets = news.reads.target_events()
    return targets[news.reads.positions[targets] > 0]


def arrivals(news: News, random: np.random.Generator) -> np.ndarray:
    """[articles] when the site gets each. That is its publication time, if it has one.

    Otherwise its first read is taken to have been as long in coming as its second. With no second read that is some
    part of its life, and an article that nobody reads arrives at any time of the log.
    """
    clock = news.clock
    items = news.reads.items
    is_later = clock.seconds > clock.first_reads[items]
    waits = random.uniform(0, clock.live_seconds, len(news.ids))
    waits[items[is_later]] = clock.live_seconds
    np.minimum.at(waits, items[is_later], (clock.seconds - clock.first_reads[items])[is_later])
    any_time = random.uniform(clock.seconds.min(), clock.seconds.max(), len(news.ids))
    guessed = np.where(np.isfinite(clock.first_reads), clock.first_reads - waits, any_time)
    return np.where(np.isfinite(news.articles.published), clock.came_out, guessed)


def known_at(news: News, moment: float, arrived: np.ndarray) -> News:
    """What a refresh at `moment` has. An article that is yet to arrive has no time and no read, and so is not live."""
    known = news.reads_where(news.clock.seconds < moment).all_as_targets()
    has_time = np.isfinite(news.articles.published) | np.isinf(known.clock.first_reads)
    return replace(known, articles=known.articles.dated(np.where(has_time & (arrived < moment), arrived, np.inf)))


def _versions(
    model: Model, news: News, moments: np.ndarray, arrived: np.ndarray
) -> Iterator[tuple[News, SessionModel]]:
    """What each refresh knows, and its export as TF Serving would run it."""
    progress = Progress("refreshing", len(moments))
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        first = Path(scratch, "first")
        for moment in moments:
            known = known_at(news, moment, arrived)
            model.informed_of(known.newest(KEPT_READS))
            folder = Path(scratch, "later") if first.exists() else first
            if folder == first:
                saved_model.export_model(model, folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)
                saved_model.export_refreshed(model, first, folder)
            with contextlib.closing(SessionModel(folder)) as version:
                yield known, version
            progress.advance(1)


def _row(name: str, minutes: int) -> str:
    return f"{name}, refreshed every {minutes} minutes"
