"""Reads the files that a config names."""

import contextlib
from pathlib import Path

from tfseq.config import Config
from tfseq.data.log import Log, Summary
from tfseq.data.news.merging import Newest
from tfseq.data.reading.articles import load_articles, load_items
from tfseq.data.reading.files import find_files
from tfseq.errors import InputError, NoEventsError
from tfseq.workflows.tasks import task_of
from tfseq.workflows.tasks.base import NO_INTAKE
from tfseq.workflows.tasks.shop_intake import NewItems


def load_events(config: Config) -> Log:
    """The config's log, without any test file, catalogue or output that lies among its files."""
    data = config.data
    not_events = find_files(data.test_events) if data.test_events else []
    beside = [
        source
        for source in (data.items, data.articles, data.impressions, data.vectors)
        if source and source != data.events
    ]
    not_events += [path for source in beside for path in find_files(source)]
    if not data.events.resolve().is_relative_to(config.output.resolve()):
        not_events.append(config.output)
    return task_of(config).load_log(data.events, not_events)


def summarise(config: Config) -> Summary:
    """What the config's log, and any catalogue, are read as."""
    return task_of(config).describe(load_events(config))


def load_new_items(config: Config, items: Path | None, vectors: Path | None) -> NewItems:
    """For a shop's refresh: these changed rows and vectors, or if neither is named the config's whole catalogue."""
    data = config.data
    if config.model.reads_news:
        raise InputError("--items is for a shop. Give a news model --articles.")
    if not data.items:
        raise InputError(NO_INTAKE)
    if vectors and not items:
        return NewItems(None, vectors, {}, is_whole=False)
    catalogue, dropped = load_items(items or data.items, None, data)
    return NewItems(catalogue, vectors or data.vectors, dropped, is_whole=items is None)


def load_newest(config: Config, articles: Path | None, vectors: Path | None, events: Path | None) -> Newest:
    """For a refresh: these files, or if none is named the config's."""
    task = task_of(config)
    if not task.has_intake:
        raise InputError("--articles and --events are for news. A shop takes --items, and events only by training.")
    is_whole_log = not (articles or vectors or events)
    log = None
    if events:
        # Nobody may have read anything since the last refresh.
        with contextlib.suppress(NoEventsError):
            log = task.load_log(events)
    elif is_whole_log:
        log = load_events(config)
        articles = config.data.articles
    if not articles:
        return Newest(None, vectors, log, {}, is_whole_log)
    catalogue, dropped = load_articles(articles, config.data)
    return Newest(catalogue, vectors or config.data.vectors, log, dropped, is_whole_log)
