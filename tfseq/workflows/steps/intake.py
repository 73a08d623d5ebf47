"""What a refresh or a rollback gives a news model: the articles and the sound reads of today."""

from dataclasses import replace

import numpy as np

from tfseq.config import Config
from tfseq.data.news import News
from tfseq.data.news.merging import Newest, merged, without_strays
from tfseq.data.reading.vectors import with_vectors
from tfseq.errors import InputError, ModelRefusedError
from tfseq.features.news_counters import COUNTED_READS
from tfseq.models.rare.model import RARE
from tfseq.screening.spans import Span, is_within, suspect_spans
from tfseq.screening.trail import Trail
from tfseq.workflows.steps.inputs import news_settings
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.live import Live
from tfseq.workflows.store.record import events_by_day, grown_days


def take_in(model: RARE, newest: Newest, config: Config) -> dict[str, int]:
    """For one who holds `run.publishing`. Gives `model` the newest articles and reads, and counts them."""
    assert model.news is not None
    own = without_strays(model.news)
    reads_text = own.articles.has_text() and model.settings.text != "vectors"
    if reads_text and newest.articles and not newest.articles.has_text():
        raise InputError("none of these articles has a title or text. Check the file and data.article_columns.")
    news, dropped = merged(own, newest, news_settings(config))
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
    model.informed_of(news.newest(COUNTED_READS))
    news = model.news
    counts["live_articles"] = int(news.clock.is_live_now().sum())
    if news.articles.vectors is not None and (lacking := int((~news.articles.vectors.any(axis=1)).sum())):
        counts["articles_without_a_vector"] = lacking
    return counts | {f"dropped_{reason}": count for reason, count in dropped.items() if count}


def take_over(model: RARE, live: RARE) -> None:
    """Gives an earlier `model` the articles and reads of the `live` one."""
    assert model.news is not None and live.news is not None
    news = without_strays(live.news)
    # Other vectors than the user's own are made by each model for itself.
    if live.settings.text != "vectors" and model.news.articles.vectors is not None:
        news = _with_blank_vectors(news, model.news)
    model.informed_of(news)


def _with_blank_vectors(news: News, own: News) -> News:
    """A model fills a blank vector with the one that it has."""
    blanks = np.zeros((len(news.articles), own.articles.vector_size or 0), np.float32)
    return replace(news, articles=replace(news.articles, vectors=blanks))


def _without_suspects(news: News, own: News, config: Config) -> News:
    """Judges the reads that come after the model's `own`, and those that are set aside."""
    if news.reads.times is None or own.reads.times is None or config.gate.accept_events:
        return news
    run, own_end = Run(config.output), int(own.reads.times.max())
    stored = set_aside.read_spans(run)
    site = set_aside.site_of(config, news.reads, news.ids, Live.of(config))
    is_old = (
        (own.reads.times.min() <= news.reads.times)
        & (news.reads.times <= own_end)
        & ~is_within(stored, news.reads.times)
    )
    late_days = grown_days(events_by_day(own.reads.times), news.reads.times[is_old])
    spans = suspect_spans(Trail.of(news.reads, news.reads.times), news.ids, own_end, stored, site, late_days)
    fresh = [span for span in spans if not _overlaps(span, stored)]
    set_aside.write_spans(run, stored + fresh)

    is_sound = ~is_within(spans, news.reads.times)
    brings_something = (~np.isin(news.reads.times[is_sound], own.reads.times)).any() or len(news.ids) > len(own.ids)
    if fresh and not brings_something:
        raise ModelRefusedError(
            f"the new reads are suspect, and are set aside: {'; '.join(map(str, fresh))}. "
            "If they are right, refresh once with --set gate.accept_events=true."
        )
    return news.reads_where(is_sound)


def _overlaps(span: Span, others: list[Span]) -> bool:
    return any(span.first <= other.last and other.first <= span.last for other in others)
