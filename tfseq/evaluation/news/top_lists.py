"""The lists that a version shows before some reads, and the check that a refresh makes of them."""

import contextlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.news import News
from tfseq.evaluation.news.lists import MAX_HISTORY, joined, packed_left
from tfseq.export import servability
from tfseq.export.graph_runner import SessionModel
from tfseq.features.news_counters import TRENDING_SECONDS
from tfseq.ranking.unread import TOP_PLACES

_CHECKED_READS = 200
# The lists must hold this share of the reads that trending's do, if those are at least so many.
_LEAST_SHARE_OF_HITS = 1 / 3
_LEAST_TRENDING_HITS = 30
# Unread articles flood the lists if they take this share of the places, and so many times what they earn.
_FLOOD_SHARE = 0.5
_FLOOD_FACTOR = 3


def served_lists(version: SessionModel, news: News, reads: np.ndarray) -> np.ndarray:
    """[reads, TOP_PLACES] what `serving_default` answers to the history before each, with UNKNOWN behind."""
    histories, _ = news.histories(reads, news.reads.positions[reads], MAX_HISTORY)
    is_read = histories != UNKNOWN
    request = {"history": joined(news.ids.take(histories[is_read]), is_read).numpy()}
    items = version.run("serving_default", request)["items"][:, :TOP_PLACES]
    return indices_in(news.ids, pa.array(items.ravel(), pa.string())).reshape(items.shape)


def trending_lists(known: News, is_offered: np.ndarray, news: News, reads: np.ndarray) -> np.ndarray:
    """As `served_lists`, for the offered [articles] that trend at the end of `known`, which has the same articles."""
    weights = np.exp((known.clock.seconds - known.clock.now) / TRENDING_SECONDS)
    heat = np.bincount(known.reads.items, weights, len(known.ids))
    offered = np.flatnonzero(is_offered)
    hottest = offered[np.argsort(-heat[offered], kind="stable")][: MAX_HISTORY + TOP_PLACES]
    lists = np.tile(hottest, (len(reads), 1))
    lists = packed_left(lists, ~news.has_read(reads - 1, lists))
    return np.pad(lists, [(0, 0), (0, TOP_PLACES)], constant_values=UNKNOWN)[:, :TOP_PLACES]


def ranks_in(lists: np.ndarray, articles: np.ndarray) -> np.ndarray:
    """[rows] the place of each row's article, from 1. It is past the list's end if the article is not in it."""
    is_hit = lists == articles[:, None]
    return 1 + np.where(is_hit.any(axis=1), is_hit.argmax(axis=1), TOP_PLACES)


def unread_shares(lists: np.ndarray, known: News) -> np.ndarray:
    """[rows] the share of each list's places that hold an article which nobody in `known` has read."""
    return (known.is_unread_and_live()[lists] & (lists != UNKNOWN)).mean(axis=1)


def list_objections(folder: Path, news: News, blocked: Collection[str]) -> list[str]:
    """Asks the export in `folder`, which answers from `news`, what it would show to those who read last."""
    is_offered = news.clock.is_live_now() & (indices_in(pa.array(list(blocked), pa.string()), news.ids) == UNKNOWN)
    reads = np.flatnonzero((news.reads.positions > 0) & is_offered[news.reads.items])
    reads = reads[np.argsort(news.clock.seconds[reads], kind="stable")[-_CHECKED_READS:]]
    if not len(reads):
        return []
    with contextlib.closing(servability.quickly_loaded(folder)) as version:
        lists = served_lists(version, news, reads)
    trending = trending_lists(news, is_offered, news, reads)

    found = []
    advice = "Check the articles' ids and times, or train again. To publish it, use --set gate.accept_events=true"
    hits = int((lists == news.reads.items[reads, None]).sum())
    trending_hits = int((trending == news.reads.items[reads, None]).sum())
    if trending_hits >= _LEAST_TRENDING_HITS and hits < _LEAST_SHARE_OF_HITS * trending_hits:
        found.append(
            f"its top {TOP_PLACES} holds {hits} of the newest {len(reads)} reads, and trending's {trending_hits}"
        )
    unread = unread_shares(lists, news).mean()
    # Trending takes an unread article only where a reader has no other left.
    unforced = unread - unread_shares(trending, news).mean()
    if unforced > max(_FLOOD_SHARE, _FLOOD_FACTOR * news.clock.early_share):
        found.append(f"articles that nobody has read take {unread:.0%} of its top {TOP_PLACES}")
    return [f"{', and '.join(found)}. {advice}"] if found else []
