"""Reads the files that a config names."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfseq.config import Config
from tfseq.data.catalogue import Catalogue
from tfseq.data.log import CatalogueSummary, Log, Summary
from tfseq.data.news import News
from tfseq.data.news.merging import Newest
from tfseq.data.reading.articles import load_articles
from tfseq.data.reading.files import find_files
from tfseq.data.reading.load import load_log
from tfseq.data.reading.news import load_catalogue
from tfseq.data.settings import ArticleColumns, NewsSettings
from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import NoEventsError


def load_events(config: Config) -> Log:
    """The config's log, without any test file or output that lies among its files."""
    data = config.data
    not_events = find_files(data.test_events) if data.test_events else []
    beside = [source for source in (data.articles, data.vectors) if source and source != data.events]
    not_events += [path for source in beside for path in find_files(source)]
    if not data.events.resolve().is_relative_to(config.output.resolve()):
        not_events.append(config.output)
    return load_log(data.events, data, not_events, config.model.reads_news)


def summarise(config: Config) -> Summary:
    """What the config's log, and any articles, are read as."""
    log = load_events(config)
    if not config.model.reads_news:
        return log.summary
    catalogue = load_config_articles(config)
    _, summary = as_news(config, log, catalogue)
    articles, reads = catalogue.articles, log.all_sessions
    is_covered = indices_in(articles.ids, reads.ids.take(np.unique(reads.items))) != UNKNOWN
    about_articles = CatalogueSummary(
        articles=len(articles),
        columns=articles.columns,
        unused_columns=list(articles.unused_columns),
        log_items=len(is_covered),
        covered_items=int(is_covered.sum()),
    )
    notes = summary.notes + articles.notes()
    if lacking := [role for role in ArticleColumns.model_fields if role not in articles.columns]:
        notes.append(f"the articles have no column for {', '.join(lacking)}; data.article_columns names any")
    return replace(summary, catalogue=about_articles, notes=notes)


def load_newest(config: Config, articles: Path | None, vectors: Path | None, events: Path | None) -> Newest:
    """These files, or if none is named the config's."""
    data, log = config.data, None
    is_whole_log = not (articles or vectors or events)
    if events:
        # Nobody may have read anything since the last refresh.
        with contextlib.suppress(NoEventsError):
            log = load_log(events, data, by_reader=True)
    elif is_whole_log:
        log, articles = load_events(config), data.articles
    catalogue, dropped = load_articles(articles, data) if articles else (None, {})
    return Newest(catalogue, vectors or (data.vectors if articles else None), log, dropped, is_whole_log)


def news_settings(config: Config) -> NewsSettings:
    return config.data.model_copy(update={"protocol": config.data.protocol or config.model.usual_protocol})


class LoadedCatalogue(NamedTuple):
    articles: Catalogue
    dropped: dict[str, int]  # of their rows, by reason


def load_config_articles(config: Config) -> LoadedCatalogue:
    articles, dropped = load_catalogue(config.data.articles, config.data.vectors, config.data)
    config.model.check_articles(articles.has_text(), articles.vector_size)
    return LoadedCatalogue(articles, dropped)


def as_news(config: Config, log: Log, catalogue: LoadedCatalogue) -> tuple[News, Summary]:
    news = News.from_log(log, catalogue.articles, news_settings(config))
    return news, replace(log.summary, dropped=news.dropped_from(log) | catalogue.dropped)
