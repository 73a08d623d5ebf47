"""Measures models under the protocol that suits the data."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfseq.data.news import News
from tfseq.data.sessions import Sessions
from tfseq.evaluation.baselines.news import NEWS_BASELINES
from tfseq.evaluation.baselines.sessions import BASELINES
from tfseq.evaluation.news import reads as news_protocols
from tfseq.evaluation.next_click import replay
from tfseq.evaluation.ranks import Ranks
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import logger
from tfseq.training import metrics


def measure(
    rankers: Mapping[str, Ranker],
    unseen: Sessions | News,
    cutoff: int | None = None,
    max_reads: int | None = None,
    baselines_from: Sessions | None = None,
    excluding: bool = False,
) -> Ranks:
    """Where `rankers` and the cheap baselines rank the targets of `unseen`.

    Args:
        max_reads: of news, only a seeded sample of so many is ranked.
        baselines_from: if given, the slower baselines are fitted too. News holds what they learn from as its context.
        excluding: of sessions, also rank the targets that are new to their session with its history excluded.
    """
    if not isinstance(unseen, News):
        rankers = dict(rankers)
        if baselines_from:
            rankers |= {name: baseline(baselines_from).ranker() for name, baseline in _announced(BASELINES)}
        return replay(rankers, unseen, cutoff or metrics.CUTOFF, excluding)
    judge = news_protocols.judge_of(unseen, rankers)
    for name, fit in _announced(NEWS_BASELINES) if baselines_from else ():
        judge.add_baseline(name, fit(unseen.earlier()))
    return news_protocols.rank_reads(judge, cutoff or news_protocols.CUTOFF, max_reads)


def _announced(baselines: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, baseline in baselines.items():
        logger.info("Baseline: %s", name)
        yield name, baseline
