"""A news site's data. `News` holds it; the other files give it a clock, and split, store and merge it."""

from tfseq.data.news.container import News

__all__ = ["News"]
