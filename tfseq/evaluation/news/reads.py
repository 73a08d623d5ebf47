"""The live protocol and the paper's: each ranks a read among other articles that its reader had not read."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tfseq.data.indices import UNKNOWN
from tfseq.data.news import News
from tfseq.evaluation.news.lists import ITEM_POP, TRENDING, Judge, Lists, chunks, packed_left
from tfseq.evaluation.ranks import Ranks
from tfseq.ranking.ranker import Ranker
from tfseq.support.progress import Progress

CUTOFF = 10
_SAMPLED_RIVALS = 100
_COLD_USER_READS = (2, 4)
_COLD_USER_CASES = 2000
# Articles with more reads than this share of the read ones are popular.
_POPULAR_QUANTILE = 0.9


def judge_of(news: News, rankers: Mapping[str, Ranker]) -> Judge:
    """With a clock, a held-out read counts for later ones. Without, none does."""
    judge = Judge(news, news if news.has_clock else news.earlier(), knows_readers_times=news.has_clock)
    judge.add_models(rankers)
    judge.add_cheap_baselines(with_trending=news.has_clock)
    return judge


def rank_reads(judge: Judge, cutoff: int = CUTOFF, limit: int | None = None) -> Ranks:
    """Ranks the judged reads, or a seeded sample of `limit` of them, under the news' protocol."""
    news = judge.news
    random = np.random.default_rng(0)
    news.check_judgeable()
    reads = news.judgeable_reads()
    left_out = news.target_count - len(reads)
    reads = _sample(news, reads, limit, random)
    baseline = TRENDING if news.protocol == "live" else ITEM_POP
    ranks = Ranks(news.protocol, cutoff, baseline, _rank(judge, reads, news.reads.positions[reads]), left_out)

    counts = np.bincount(news.earlier().reads.items, minlength=len(news.ids))
    own = counts[news.reads.items[reads]]
    popular = np.quantile(counts[counts > 0], _POPULAR_QUANTILE)
    few = _sample(news, reads[news.reads.positions[reads] >= _COLD_USER_READS[0]], _COLD_USER_CASES, random)
    cut = np.minimum(news.reads.positions[few], random.integers(*_COLD_USER_READS, len(few), endpoint=True))
    slices = ranks.usual_slices(news.reads.positions[reads], own >= popular, (own > 0) & (own < popular)) | {
        "cold news": ranks.where(own == 0),
        "cold users": Ranks(news.protocol, cutoff, baseline, _rank(judge, few, cut)),
    }
    return replace(ranks, slices=slices, owners=news.reads.owners[reads])


def _sample(news: News, reads: np.ndarray, limit: int | None, random: np.random.Generator) -> np.ndarray:
    """In the order of time, so that neighbouring lists are about as long."""
    reads = random.permutation(reads)[:limit]
    return reads[np.argsort(news.clock.seconds[reads], kind="stable")]


def _rank(judge: Judge, reads: np.ndarray, history_lengths: np.ndarray) -> dict[str, np.ndarray]:
    news = judge.news
    random = np.random.default_rng(1)
    seconds = news.clock.seconds[reads] if news.has_clock else np.full(len(reads), judge.counted.clock.now)
    by_age, first_live, live_end = news.clock.live_at(seconds)
    pool = np.unique(news.reads.items)
    width = int((live_end - first_live).max(initial=0)) if news.protocol == "live" else _SAMPLED_RIVALS
    ranks = {name: np.zeros(len(reads), np.int32) for name in judge.scorers}
    progress = Progress("evaluating", len(reads))
    for part in chunks(len(reads), width):
        if news.protocol == "live":
            places = first_live[part, None] + np.arange(width)
            rivals = np.where(places < live_end[part, None], by_age[np.minimum(places, len(by_age) - 1)], UNKNOWN)
            rivals = packed_left(rivals, (rivals != UNKNOWN) & ~news.has_read(reads[part], rivals))
        else:
            rivals = sampled_rivals(news, reads[part], pool, random)
        candidates = np.c_[news.reads.items[reads[part]], rivals]
        lists = Lists(news.reads.owners[reads[part]], reads[part], history_lengths[part], seconds[part], candidates)
        for name, scores in judge.scores(lists).items():
            # Ties and NaN count against the target.
            ranks[name][part] = scores.shape[1] - (scores < scores[:, :1]).sum(axis=1)
        progress.advance(len(candidates))
    return ranks


def sampled_rivals(news: News, reads: np.ndarray, pool: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each read, 100 distinct articles of `pool` that its reader never reads, or as many as there are."""
    rivals = np.full((len(reads), _SAMPLED_RIVALS), UNKNOWN)
    for row, reader in enumerate(news.reads.owners[reads]):
        own = news.reads.items[news.reads.offsets[reader] : news.reads.offsets[reader + 1]]
        drawn = random.choice(pool, min(_SAMPLED_RIVALS + len(own), len(pool)), replace=False)
        drawn = drawn[~np.isin(drawn, own)][:_SAMPLED_RIVALS]
        rivals[row, : len(drawn)] = drawn
    return rivals
