"""The articles and reads that a RARE answers from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import tensorflow as tf

from tfseq.data.news import News
from tfseq.data.news.merging import with_reads_of
from tfseq.text.encoder import ArticleEncoder, Content


@dataclass(frozen=True, eq=False)
class NewsStore:
    """Every read in `news` is a target, and its articles have any vectors that `encoder` takes."""

    news: News
    encoder: ArticleEncoder

    def replaced_by(self, news: News) -> Self:
        """With `news` alone. Vectors that it holds already are not made again."""
        articles = self.encoder.completed(news.articles, self.news.articles)
        return replace(self, news=news.with_articles(articles).all_as_targets())

    def extended_by(self, news: News) -> Self:
        """With the articles and reads of `news` too. Of an article that both hold, that row counts."""
        self.news.check_same_kind_of_time(news)
        articles = self.encoder.completed(news.articles, self.news.articles).with_those_of(self.news.articles)
        return replace(self, news=with_reads_of(self.news.with_articles(articles), news.with_articles(articles)))

    def content_of(self, news: News) -> Content:
        """The articles of any `news`, as the encoder takes them."""
        return self.encoder.content(self.encoder.completed(news.articles, self.news.articles))

    def vectors(self, places: np.ndarray | None = None) -> tf.Tensor:
        """[articles, article width] of the articles at these places, or of all."""
        articles = self.news.articles if places is None else self.news.articles.take(places)
        return self.encoder(self.encoder.content(articles))
