"""What the news benchmarks share. A set is a folder with reads.tsv.gz and articles.tsv.gz."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import tfseq
from tfseq.data.news import News
from tfseq.evaluation.news.lists import Judge
from tfseq.evaluation.news.reads import rank_reads
from tfseq.evaluation.ranks import Ranks
from tfseq.ranking.ranker import Ranker
from tfseq.training.fitting import Fit

NEWS_SETS = ["ebnerd_demo", "mind_small_5k"]


def read_set(data: Path, name: str, protocol: str) -> News:
    return tfseq.read_news(data / name / "reads.tsv.gz", data / name / "articles.tsv.gz", protocol=protocol)


def trained(train: News, **settings) -> tfseq.RARE:
    """As a run trains it."""
    started = time.perf_counter()
    model = tfseq.RARE.learn({"seed": 0, **settings}, train, train.reads.vocabulary, Fit())
    print(f"  {settings}: {time.perf_counter() - started:.0f} s in all", flush=True)
    return model


def loaded_export(model: tfseq.RARE) -> Ranker:
    with tempfile.TemporaryDirectory() as folder:
        tfseq.export_model(model, folder)
        return tfseq.Recommender.load(folder).ranker


def exported(train: News, **settings) -> Ranker:
    return loaded_export(trained(train, **settings))


class ColdNews:
    """A seeded tenth of the target articles, of which no read is left to learn from or to count."""

    def __init__(self, held_out: News) -> None:
        targets = np.unique(held_out.reads.items[held_out.reads.target_events()])
        is_cold = np.isin(np.arange(len(held_out.ids)), np.random.default_rng(0).permutation(targets)[::10])
        is_target = held_out.reads.positions >= held_out.reads.context[held_out.reads.owners]
        self._first_reads = np.where(is_cold, held_out.clock.born - 1, np.inf)
        self._counted = held_out.with_reads(held_out.reads.filter_events(~is_cold[held_out.reads.items]))
        news = held_out.with_reads(held_out.reads.filter_events(is_target | ~is_cold[held_out.reads.items]))
        is_judged = is_cold[news.reads.items[news.reads.offsets[1:] - 1]]
        self._news = news.with_context(np.where(is_judged, news.reads.context, news.reads.lengths))
        self.train = self._counted.earlier()

    def rank(self, rankers: dict[str, Ranker], knows_age: bool) -> Ranks:
        """With `knows_age`, an article's first read stands in for the publication time that a site would know."""
        counted = self._counted if self._counted.has_clock else self.train
        if knows_age:
            counted = replace(counted, articles=counted.articles.dated(self._first_reads))
        judge = Judge(self._news, counted, counted.has_clock)
        judge.add_models(rankers)
        judge.add_cheap_baselines(with_trending=False)
        return replace(rank_reads(judge), slices={})
