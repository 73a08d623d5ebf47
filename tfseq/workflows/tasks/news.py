"""The task of predicting a reader's next article."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.log import CatalogueSummary, Log, Split, Summary
from tfseq.data.news import News
from tfseq.data.news.merging import Newest
from tfseq.data.news.shown import Shown
from tfseq.data.reading.impressions import read_impressions, with_impressions
from tfseq.data.reading.news import load_catalogue
from tfseq.data.sessions import Sessions
from tfseq.data.settings import ArticleColumns, NewsSettings
from tfseq.errors import InputError
from tfseq.workflows.tasks import news_intake
from tfseq.workflows.tasks.base import Task, TaskLog


class _ArticleFile(NamedTuple):
    articles: Catalogue
    dropped: dict[str, int]  # of its rows, by reason


@dataclass(frozen=True)
class NewsLog(TaskLog[News]):
    log: Log
    news: News
    dropped_articles: dict[str, int]

    def summary(self) -> Summary:
        dropped = self.news.dropped_from(self.log) | self.dropped_articles
        return replace(self.log.summary, dropped=dropped, is_of_news=True)

    def notes(self) -> list[str]:
        return self.news.notes()

    def target_times(self) -> np.ndarray:
        times = self.news.reads.times
        if times is None or not self.log.has_clock:
            return self.log.target_times()
        return times[self.news.judgeable_reads()]

    def count_targets_after(self, time: int) -> int:
        times = self.news.reads.times
        return 0 if times is None else int((times > time).sum())

    def split(self, share: float, max_targets: int | None, after: int | None) -> Split[News]:
        self.news.clock.check_some_are_live()
        split = self.news.split(share, max_targets, after)
        split.validation.check_judgeable()
        return split

    def test_part(self, test_log: Log) -> tuple[News, Summary]:
        later = News.from_log(test_log, self.news.articles, self.news.settings)
        test = self.news.continued(later)
        is_same_reader = np.diff(test.reads.owners) == 0
        if test.has_clock and (np.diff(test.clock.seconds)[is_same_reader] < 0).any():
            raise InputError(
                f"{test_log.summary.source}: some reads come before the same reader's last in data.events."
            )
        test.check_judgeable()
        return test, replace(test_log.summary, dropped=later.dropped_from(test_log))


class NewsTask(Task[News]):
    joins_visits = True
    stores_histories = True
    has_lasting_items = False
    has_intake = True

    @cached_property
    def settings(self) -> NewsSettings:
        """The config's `data`, with the model's protocol where it names none."""
        data = self.config.data
        return data.model_copy(update={"protocol": data.protocol or self.config.model.usual_protocol})

    @cached_property
    def _article_file(self) -> _ArticleFile:
        data = self.config.data
        articles, dropped = load_catalogue(data.articles, data.vectors, data)
        self.config.model.check_articles(articles.has_text(), articles.vector_size)
        return _ArticleFile(articles, dropped)

    def required_ids(self) -> pa.Array:
        return self._article_file.articles.ids

    def read(self, log: Log) -> NewsLog:
        articles, dropped = self._article_file
        return NewsLog(log, self._with_shown(News.from_log(log, articles, self.settings)), dropped)

    def _with_shown(self, news: News) -> News:
        source = self.config.data.impressions
        return news if source is None else with_impressions(news, read_impressions(source))

    def describe(self, log: Log) -> Summary:
        summary = self.read(log).summary()
        articles = self._article_file.articles
        read_ids = log.all_sessions.ids.take(np.unique(log.all_sessions.items))
        catalogue = CatalogueSummary(
            articles=len(articles),
            columns=articles.columns,
            unused_columns=list(articles.unused_columns),
            log_items=len(read_ids),
            covered_items=int((indices_in(articles.ids, read_ids) != UNKNOWN).sum()),
        )
        notes = summary.notes + articles.notes()
        lacking = [role for role in ArticleColumns.model_fields if role not in articles.columns]
        if lacking:
            notes.append(f"the articles have no column for {', '.join(lacking)}; data.article_columns names any")
        return replace(summary, catalogue=catalogue, notes=notes)

    def is_split_by_time(self, log: Log) -> bool:
        return log.has_clock and "paper" not in (self.config.data.protocol, self.config.model.usual_protocol)

    def part_of(self, sessions: Sessions) -> News:
        reads = replace(sessions, users=np.arange(len(sessions)))
        return replace(News.of(reads, self._article_file.articles, self.settings), shown=self._shown)

    @cached_property
    def _shown(self) -> Shown | None:
        """From the log itself, since the pipeline's records do not say who a reader is."""
        if self.config.data.impressions is None:
            return None
        return self.read(self.load_log(self.config.data.events)).news.shown

    def catalogue_of(self, part: News) -> Catalogue:
        return part.articles

    def tuning_split(self, split: Split[News]) -> Split[News]:
        return split.train.split(self.config.data.validation_share, self.config.data.max_validation_clicks)

    def titled_items(self) -> Catalogue:
        articles, _ = load_catalogue(self.config.data.articles, None, self.config.data)
        return articles

    def watched_part(self, held_out: News) -> News:
        return held_out

    def take_in(self, model: Any, newest: Newest) -> dict[str, int]:
        if not isinstance(model, news_intake.NewsKeeper):
            raise InputError(f"{self.config.output}: the live model is no news model. Train one first.")
        return news_intake.take_in(model, newest, self.config, self.settings)
