"""Measures models under the protocol that suits the data. The data decides, as `Recommender.evaluate` has no config."""

from collections.abc import Mapping

from tfseq.data.log import HasSessions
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
    unseen: HasSessions,
    cutoff: int | None = None,
    max_reads: int | None = None,
    baselines_from: Sessions | None = None,
    excluding: bool = False,
    goal: str | None = None,
) -> Ranks:
    """Where `rankers` and the cheap baselines rank the targets of `unseen`.

    Args:
        max_reads: of news, only a seeded sample of so many is ranked.
        baselines_from: if given, the slower baselines are fitted too. News holds what they learn from as its context.
        excluding: of sessions, also rank the targets that are new to their session with its history excluded.
        goal: of sessions, the event type that the headline figures are of.
    """
    if isinstance(unseen, News):
        return _rank_reads(rankers, unseen, cutoff, max_reads, with_slow_baselines=bool(baselines_from))
    return _rank_next_clicks(rankers, unseen.as_sessions(), cutoff, baselines_from, excluding, goal)


def _rank_next_clicks(
    rankers: Mapping[str, Ranker],
    unseen: Sessions,
    cutoff: int | None,
    seen: Sessions | None,
    excluding: bool,
    goal: str | None,
) -> Ranks:
    rankers = dict(rankers)
    if seen:
        for name, baseline in BASELINES.items():
            logger.info("Baseline: %s", name)
            rankers[name] = baseline(seen).ranker()
    return replay(rankers, unseen, cutoff or metrics.CUTOFF, excluding, goal)


def _rank_reads(
    rankers: Mapping[str, Ranker], unseen: News, cutoff: int | None, max_reads: int | None, with_slow_baselines: bool
) -> Ranks:
    judge = news_protocols.judge_of(unseen, rankers)
    if with_slow_baselines:
        for name, fit in NEWS_BASELINES.items():
            logger.info("Baseline: %s", name)
            judge.add_baseline(name, fit(unseen.earlier()))
    return news_protocols.rank_reads(judge, cutoff or news_protocols.CUTOFF, max_reads)
