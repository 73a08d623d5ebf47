"""The scorer of a news model. It also scores unseen text, and candidates whose counters the caller keeps."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from tfseq.client.inputs import MAX_K
from tfseq.client.limits import BAD_INPUT, MAX_CANDIDATES, MAX_TEXT_BYTES, MAX_TEXTS
from tfseq.data.news import News
from tfseq.data.vocabulary import UNKNOWN
from tfseq.features.news_counters import BASIC, COLUMNS, MAX_AGE, WINDOW, Counters
from tfseq.ops.chunks import in_chunks
from tfseq.ops.tiles import in_tiles
from tfseq.ops.top_k import pad_columns
from tfseq.ops.variables import growing
from tfseq.ranking.ranker import (
    NO_SCORE,
    STRINGS,
    Answer,
    Histories,
    Pairs,
    Ranker,
    count_rows,
    newest_clicks,
    rows_of,
    split_lists,
)
from tfseq.text.encoder import ArticleEncoder

# TensorFlow raises on anything else, and on 32 characters or more.
_NUMBER = r"[-+]?(\d{1,15}(\.\d{0,9})?|\d{0,4}\.\d{1,20})([eE][-+]?\d{1,2})?"
_LEAST_READS = 0.01
# Encoding holds a vector for each token of these texts.
_TEXTS_PER_CHUNK = 1024

Describe = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]]


class NewsModel(Protocol):
    """What the scorer needs of a model."""

    article_encoder: ArticleEncoder

    @property
    def max_history(self) -> int: ...

    @property
    def uses_counters(self) -> bool: ...

    @property
    def is_a_product(self) -> bool:
        """Whether a score is just the reader's `user` vector times the article's tower, and a constant."""

    def article_vectors(self, articles: tf.Tensor) -> tf.Tensor:
        """The article tower."""

    def read(self, histories: tf.Tensor, is_read: tf.Tensor) -> Any:
        """A reader, as a named tuple of tensors [rows, ...], from article vectors [rows, max_history, width]."""

    def interest(self, reader: Any, towers: tf.Tensor) -> tf.Tensor:
        """[rows, articles] for the towers [articles, width] of articles that all rows share."""

    def logits(self, reader: Any, vectors: tf.Tensor, towers: tf.Tensor, counters: tf.Tensor | None) -> tf.Tensor:
        """[rows, candidates], from three of [rows, candidates, any]."""


class NewsRanker(Ranker):
    """Answers as of `news.clock.now`. Its default candidates are the articles that are live then."""

    def __init__(self, model: NewsModel, news: News) -> None:
        news.clock.check_some_are_live()
        is_live = news.clock.is_live_now()
        # The live articles come first, and those that are not yet published last.
        news = news.with_articles(news.articles.take(np.lexsort((news.clock.is_withheld, ~is_live))))
        counters, everything = Counters(news, only_now=True), tf.range(len(news.articles), dtype=tf.int64)[None]
        reads = counters.reads.before(everything, tf.constant([news.clock.now], tf.float64))[0].numpy()
        trending, ever = reads[:, 0], reads[:, -1]
        # All reads ever order the articles that nobody is reading now.
        popularity = np.log(_LEAST_READS + (trending + 1e-6 * ever if news.has_clock else ever))
        shortlist = None if model.is_a_product else MAX_K
        super().__init__(news.ids, popularity, model.max_history, int(is_live.sum()), False, shortlist, self._cosines)

        self.published_count = tf.Variable(int((~news.clock.is_withheld).sum()), trainable=False)
        encoder = model.article_encoder
        vectors = encoder.encode(encoder.content(news.articles))
        towers = model.article_vectors(vectors)
        self.vectors = growing(vectors)
        self.towers = growing(towers)
        self.shelf_towers = growing(tf.transpose(pad_columns(tf.transpose(towers[: self.shelf_size]))))
        self.counters = counters if model.uses_counters else None
        if self.counters is not None:
            ages = counters.ages(tf.cast(everything, tf.int32), tf.constant([news.clock.now], tf.float64))[0]
            self.priors = growing(self._priors(model, np.c_[ages, trending][: int(is_live.sum())]))
        self.tokenizer = encoder.subwords.tokenizer if encoder.reads_text_in_graph and encoder.subwords else None
        self.categories = tf.Variable(["", *encoder.categories], trainable=False)
        self.now = tf.Variable(news.clock.now, trainable=False, dtype=tf.float64)
        self._date, self._model = news.clock.date(), lambda: model
        # Traced once, however many signatures call them.
        self._read_vectors = tf.function(lambda *arguments: model.read(*arguments), autograph=False)
        self._score_known = tf.function(self._score_known_lists, autograph=False, reduce_retracing=True)

    def _priors(self, model: NewsModel, basic_counters: np.ndarray) -> tf.Tensor:
        """What the model makes of each age and recent read count alone, for a reader of the most read articles."""
        hottest = tf.argsort(self.popularity.value())[-model.max_history :]
        history = tf.gather(self.vectors, np.resize(hottest, (1, model.max_history)))
        reader, count = model.read(history, tf.ones(history.shape[:2], tf.bool)), len(basic_counters)
        counters = np.pad(basic_counters, [(0, 0), (0, len(COLUMNS) - len(BASIC))], constant_values=np.nan)
        vectors, towers = (tf.zeros([1, count, part.shape[1]]) for part in (self.vectors, self.towers))
        return model.logits(reader, vectors, towers, tf.constant(counters[None]))[0]

    def serving_signatures(self) -> dict[str, Any]:
        signatures = super().serving_signatures() | {"score_live": self.score_live}
        if self.tokenizer is not None:
            signatures["score_text"] = tf.function(self._score_text, input_signature=[STRINGS] * 3, autograph=False)
        return signatures

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"now": self._date}

    def _encode(self, clicks: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple[Any, tf.Tensor]:
        history = newest_clicks(clicks, starts, ends, max(self.max_history, WINDOW))
        newest = history[:, -self.max_history :]
        reader = self._read_vectors(tf.gather(self.vectors, tf.maximum(newest, 0)), newest != UNKNOWN)
        return reader, history[:, -WINDOW:]

    def _shelf_scores(self, queries: tuple[Any, tf.Tensor]) -> tf.Tensor:
        reader, history = queries
        scores = self._model().interest(reader, self.shelf_towers)
        if (counters := self.counters) is None:
            return scores

        def with_rough_popularity() -> tf.Tensor:
            """A stand-in for the head, only to choose what it gets to see."""
            rough = scores + pad_columns(self.priors[None])
            rows, items, counts = counters.read_after(history[:, -3:], self.shelf_size)
            return tf.tensor_scatter_nd_add(rough, tf.stack([rows, items], 1), 2 * tf.math.log1p(counts))

        return tf.cond(self.shelf_size > MAX_K, with_rough_popularity, lambda: scores)

    def _best_pairs(self, histories: Histories, pairs: Pairs, width: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
        is_published = pairs.items < self.published_count
        return super()._best_pairs(histories, pairs.take(tf.where(is_published)[:, 0]), width)

    def _cosines(self, items: tf.Tensor) -> tf.Tensor:
        asked = tf.gather(self.vectors, items)
        shelf = tf.gather(self.vectors, tf.range(self.shelf_size))
        return tf.matmul(tf.math.l2_normalize(asked, axis=1), tf.math.l2_normalize(shelf, axis=1), transpose_b=True)

    def _list_scores(self, queries: tuple[Any, tf.Tensor], items: tf.Tensor) -> tf.Tensor:
        return self._score_known(queries, items)

    def _score_known_lists(self, queries: tuple[Any, tf.Tensor], items: tf.Tensor) -> tf.Tensor:
        (reader, history), vectors, towers = queries, tf.gather(self.vectors, items), tf.gather(self.towers, items)
        return self._model().logits(reader, vectors, towers, self._stored_counters(history, items))

    def _stored_counters(self, history: tf.Tensor, items: tf.Tensor, age: tf.Tensor | None = None) -> tf.Tensor | None:
        if self.counters is None:
            return None
        return self.counters(history, items, tf.fill(tf.shape(history)[:1], self.now.value()), age=age)

    def _in_tiles(self, queries: tuple[Any, tf.Tensor], rows: tf.Tensor, describe: Describe) -> tf.Tensor:
        """Scores candidates of these sorted `rows`. `describe` gives the vectors, towers and counters of some."""

        def score(tile_rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
            reader, history = rows_of(queries, tile_rows)
            return self._model().logits(reader, *describe(history, places))

        return in_tiles(count_rows(rows, tf.shape(queries[1])[0]), score)

    @tf.function(input_signature=[STRINGS] * 5, autograph=False)
    def score_live(
        self, history: tf.Tensor, candidates: tf.Tensor, ages: tf.Tensor, reads: tf.Tensor, counters: tf.Tensor
    ) -> Answer:
        """A score for each candidate, in their order, from the caller's counters in place of this version's."""
        histories = self._read(history)
        rows, ids, counts, is_short = _scored_fields(candidates, MAX_CANDIDATES)
        (age, has_ages), (read, has_reads) = _numbers(ages, counts, MAX_AGE), _numbers(reads, counts, np.nan)
        further_width, sizes = len(COLUMNS) - len(BASIC), tf.strings.length(counters)
        has_further = sizes == 4 * further_width * counts
        is_valid = is_short & has_ages & has_reads & (has_further | (sizes == 0))
        # Row 0 stands for counters that are not given.
        packed = tf.concat([[np.full(further_width, np.nan, "<f4").tobytes()], counters[has_further]], 0)
        further = tf.reshape(tf.io.decode_raw(tf.strings.reduce_join(packed), tf.float32), [-1, further_width])
        is_given = tf.cast(tf.gather(has_further, rows), tf.int32)
        further_rows = tf.cumsum(is_given) * is_given

        named = Pairs(rows, self._indices_of(ids))
        usable = tf.cast(tf.where((named.items != UNKNOWN) & tf.gather(is_valid, rows))[:, 0], tf.int32)
        scored = tf.gather(usable, self._allowed_places(named.take(usable), histories.clicks, repeats=True))

        def describe(_: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            places = tf.gather(scored, places)
            items, given = tf.gather(named.items, places), tf.gather(further, tf.gather(further_rows, places))
            basic = tf.stack([tf.minimum(tf.gather(age, places), MAX_AGE), tf.gather(read, places)], 2)
            return tf.gather(self.vectors, items), tf.gather(self.towers, items), tf.concat([basic, given], 2)

        scores = self._in_tiles(histories.queries, tf.gather(rows, scored), describe)
        scores = tf.where(
            tf.gather(histories.is_empty, tf.gather(rows, scored)),
            tf.math.log(_LEAST_READS + tf.gather(tf.where(tf.math.is_nan(read), 0.0, read), scored)),
            scores,
        )
        scores = tf.tensor_scatter_nd_update(tf.fill(tf.shape(rows), NO_SCORE), scored[:, None], scores)
        return _aligned(scores, counts, histories, is_valid)

    def _score_text(self, history: tf.Tensor, texts: tf.Tensor, categories: tf.Tensor) -> Answer:
        """A score for each text, in their order, as for an article that has just come out and has no reads."""
        histories, model = self._read(history), self._model()
        is_small = tf.strings.length(texts) <= MAX_TEXT_BYTES
        rows, fields, counts, is_short = _scored_fields(tf.where(is_small, texts, ""), MAX_TEXTS)
        names, has_categories = _beside(categories, counts)
        # The known names come first, so that they are numbered as the encoder numbers them.
        numbers = tf.unique(tf.concat([self.categories, names], 0)).idx[tf.size(self.categories) :]
        vectors = self._text_vectors(fields, tf.where(numbers < tf.size(self.categories), numbers, 0))
        towers = model.article_vectors(vectors)

        def describe(history: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
            counters = self._stored_counters(history, tf.fill(tf.shape(places), UNKNOWN), tf.zeros(tf.shape(places)))
            return tf.gather(vectors, places), tf.gather(towers, places), counters

        scores = self._in_tiles(histories.queries, rows, describe)
        scores = tf.where(tf.gather(histories.is_empty, rows), np.float32(np.log(_LEAST_READS)), scores)
        return _aligned(scores, counts, histories, is_small & is_short & has_categories)

    def _text_vectors(self, texts: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """[texts, width], from each text and the number of its category."""
        encoder = self._model().article_encoder

        def encode(part: slice) -> list[tf.Tensor]:
            return [encoder.encode(encoder.content_of_text(texts[part], categories[part]))]

        [vectors] = in_chunks(tf.size(texts), _TEXTS_PER_CHUNK, encode, [tf.float32])
        return tf.ensure_shape(vectors, [None, self.vectors.shape[1]])


def _scored_fields(lists: tf.Tensor, limit: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    """The row and text of each field, each row's count, and whether that is within `limit`. Longer rows have none."""
    rows, fields = split_lists(lists, skip_empty=False)
    counts = count_rows(rows, tf.size(lists))
    is_short = counts <= limit
    kept = tf.where(tf.gather(is_short, rows))[:, 0]
    return tf.gather(rows, kept), tf.gather(fields, kept), tf.where(is_short, counts, 0), is_short


def _beside(lists: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`counts` fields of each list, end to end, and whether it had that many. An empty list has all fields empty."""
    rows, fields = split_lists(lists, skip_empty=False)
    fits = count_rows(rows, tf.size(lists)) == counts
    is_given = tf.cast(tf.repeat(fits, counts), tf.int32)
    given = tf.concat([[""], fields[tf.gather(fits, rows)]], 0)
    return tf.gather(given, tf.cumsum(is_given) * is_given), fits | (lists == "")


def _numbers(lists: tf.Tensor, counts: tf.Tensor, blank: float) -> tuple[tf.Tensor, tf.Tensor]:
    """As `_beside`, for lists of numbers. What is negative becomes 0."""
    is_numeric = tf.strings.regex_full_match(lists, f"({_NUMBER})?(\t({_NUMBER})?)*")
    fields, fits = _beside(tf.where(is_numeric, lists, ""), counts)
    numbers = tf.strings.to_number(tf.where(fields == "", "0", fields), tf.float64)
    return tf.where(fields == "", blank, tf.cast(tf.clip_by_value(numbers, 0.0, 1e12), tf.float32)), fits & is_numeric


def _aligned(scores: tf.Tensor, counts: tf.Tensor, histories: Histories, is_valid: tf.Tensor) -> Answer:
    by_row = tf.RaggedTensor.from_row_lengths(scores, counts, validate=False).to_tensor(NO_SCORE)
    return {
        "scores": tf.ensure_shape(tf.where(is_valid[:, None], by_row, NO_SCORE), [None, None]),
        "status": tf.where(is_valid, histories.status, BAD_INPUT),
    }
