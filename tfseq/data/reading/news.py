"""From a log of reads, its articles and any vectors to `News`."""

from pathlib import Path
from typing import Any

from tfseq.data.catalogue import Catalogue
from tfseq.data.news import News
from tfseq.data.reading.articles import load_articles
from tfseq.data.reading.impressions import read_impressions, with_impressions
from tfseq.data.reading.load import load_log
from tfseq.data.reading.vectors import with_vectors
from tfseq.data.settings import NewsSettings


def load_catalogue(articles: Any, vectors: Any, settings: NewsSettings) -> tuple[Catalogue, dict[str, int]]:
    """The articles with any vectors, and how many of their rows were dropped for what reason."""
    catalogue, dropped = load_articles(articles, settings)
    return (catalogue if vectors is None else with_vectors(catalogue, vectors, settings)), dropped


def read_news(
    reads: Any, articles: Any, vectors: Any = None, impressions: str | Path | None = None, **settings: Any
) -> News:
    """Reads a log and its articles, each a path or a dataframe as `read_log` takes them.

    Args:
        vectors: your own vector for each article.
        impressions: a file of the lists that readers were shown, to learn from.
        settings: fields of `NewsSettings`, such as `live_hours=24`.
    """
    chosen = NewsSettings.parse(settings, "read_news")
    catalogue, _ = load_catalogue(articles, vectors, chosen)
    news = News.from_log(load_log(reads, chosen, by_reader=True), catalogue, chosen)
    return news if impressions is None else with_impressions(news, read_impressions(Path(impressions)))
