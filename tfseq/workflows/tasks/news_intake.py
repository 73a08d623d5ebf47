"""What a refresh or a rollback gives a news model: the articles and the sound reads of today."""

from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from tfseq.config import Config
from tfseq.data.news import News
from tfseq.data.news.merging import KEPT_READS, Newest, merged, without_strays
from tfseq.data.reading.vectors import with_vectors
from tfseq.data.settings import NewsSettings
from tfseq.errors import InputError, ModelRefusedError
from tfseq.screening.spans import Span, is_within, suspect_spans
from tfseq.screening.trail import Trail
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.live import Live
from tfseq.workflows.store.record import events_by_day, grown_days


@runtime_checkable
class NewsKeeper(Protocol):
    """A model that keeps the articles and reads that it answers from."""

    @property
    def news(self) -> News: ...

    @property
    def reads_given_vectors(self) -> bool:
        """Whether it knows articles by the user's own vectors, and not by their text."""

    def informed_of(self, news: News, /) -> Any:
        """Keeps `news` from now on. A blank vector stands for the one that it has."""


def take_in(model: NewsKeeper, newest: Newest, config: Config, settings: NewsSettings) -> dict[str, int]:
    """Gives `model` the newest articles and reads, and counts them."""
    own = without_strays(model.news)
    reads_text = own.articles.has_text() and not model.reads_given_vectors
    if reads_text and newest.articles and not newest.articles.has_text():
        raise InputError("none of these articles has a title or text. Check the file and data.article_columns.")
    news, dropped = merged(own, newest, settings)
    if newest.vectors:
        news = replace(news, articles=with_vectors(news.articles, newest.vectors, config.data))
    if newest.log is not None:
        sound = _without_suspects(news, own, config)
        dropped["set_aside"] = len(news.reads.items) - len(sound.reads.items)
        news = sound
    counts = {
        "new_articles": len(news.ids) - len(own.ids),
        "new_reads": max(len(news.reads.items) - len(own.reads.items), 0),
    }

    if news.articles.vectors is None and own.articles.vectors is not None:
        news = _with_blank_vectors(news, own)
    model.informed_of(news.newest(KEPT_READS))
    return counts | _counts_of(model.news) | {f"dropped_{reason}": count for reason, count in dropped.items() if count}


def take_over(model: Any, live: Any) -> None:
    """Gives an earlier `model` the articles and reads of the `live` one. Each is a `NewsKeeper`."""
    news = without_strays(live.news)
    # Other vectors than the user's own are made by each model for itself.
    if not live.reads_given_vectors and model.news.articles.vectors is not None:
        news = _with_blank_vectors(news, model.news)
    model.informed_of(news)


def _counts_of(news: News) -> dict[str, int]:
    news.clock.check_some_are_live()
    counts = {"live_articles": int(news.clock.is_live_now().sum())}
    vectors = news.articles.vectors
    lacking = 0 if vectors is None else int((~vectors.any(axis=1)).sum())
    if lacking:
        counts["articles_without_a_vector"] = lacking
    return counts


def _with_blank_vectors(news: News, own: News) -> News:
    blanks = np.zeros((len(news.articles), own.articles.vector_size or 0), np.float32)
    return replace(news, articles=replace(news.articles, vectors=blanks))


def _without_suspects(news: News, own: News, config: Config) -> News:
    """Judges the reads that come after the model's `own`, and those that are set aside."""
    times = news.reads.times
    own_times = own.reads.times
    if times is None or own_times is None or config.gate.accept_events:
        return news
    run = Run(config.output)
    stored = set_aside.read_spans(run)
    own_end = int(own_times.max())
    is_old = (own_times.min() <= times) & (times <= own_end) & ~is_within(stored, times)
    late_days = grown_days(events_by_day(own_times), times[is_old])
    site = set_aside.site_of(config, news.reads, news.ids, Live.of(config))
    spans = suspect_spans(Trail.of(news.reads), news.ids, own_end, stored, site, late_days)
    fresh = [span for span in spans if not _overlaps(span, stored)]
    set_aside.write_spans(run, stored + fresh)

    is_sound = ~is_within(spans, times)
    brings_something = (~np.isin(times[is_sound], own_times)).any() or len(news.ids) > len(own.ids)
    if fresh and not brings_something:
        raise ModelRefusedError(
            f"the new reads are suspect, and are set aside: {'; '.join(map(str, fresh))}. "
            "If they are right, refresh once with --set gate.accept_events=true."
        )
    return news.reads_where(is_sound)


def _overlaps(span: Span, others: list[Span]) -> bool:
    return any(span.first <= other.last and other.first <= span.last for other in others)
