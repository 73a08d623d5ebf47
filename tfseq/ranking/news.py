"""The scorer of a news model. It also scores unseen text, and candidates whose counters the caller keeps."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfseq.client.inputs import MAX_K
from tfseq.client.limits import BAD_INPUT, MAX_CANDIDATES, MAX_TEXT_BYTES, MAX_TEXTS
from tfseq.data.indices import UNKNOWN
from tfseq.data.news import News
from tfseq.features.news_counters import BASIC, COLUMNS, MAX_AGE, WINDOW, Counters
from tfseq.ops.chunks import in_chunks
from tfseq.ops.tiles import in_tiles
from tfseq.ops.top_k import pad_columns
from tfseq.ops.uneven import count_rows, newest, places_where
from tfseq.ops.variables import fixed, growing
from tfseq.ranking.candidates import NO_SCORE, Pairs, Queries
from tfseq.ranking.details import Details
from tfseq.ranking.fields import numbers_beside, read_fields, texts_beside
from tfseq.ranking.ranker import Ranker
from tfseq.ranking.read import STRINGS, IdLists, indices_of
from tfseq.ranking.select import Answer
from tfseq.ranking.unread import TOP_PLACES, BestScores, sampled_histories, unread_offsets
from tfseq.text.encoder import ArticleEncoder

# Added to a count of reads under its logarithm.
_LEAST_READS = 0.01
# All reads ever order the articles that nobody is reading now.
_WEIGHT_OF_OLD_READS = 1e-6
# On a large shelf, what was read after so many of the last articles is lifted into the shortlist, with this weight.
_LIFTING_READS = 3
_LIFT = 2.0
# Encoding holds a vector for each token of these texts.
_TEXTS_PER_CHUNK = 1024
_FURTHER_COUNTERS = len(COLUMNS) - len(BASIC)
_FLOAT_BYTES = 4
# Enough to hold nearly all of a reader's top places.
_SAMPLED_SHORTLIST = 200

# From some tiles' windows and their candidates' places, to those candidates' vectors, towers and counters.
Describe = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]]


class Reading(NamedTuple):
    """A history, encoded."""

    reader: Any  # what the model's `read` gives
    window: tf.Tensor  # [rows, WINDOW] the newest articles, oldest first, with UNKNOWN in front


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
    """Answers as of `news.clock.now`. Its shelf is the articles that are live then.

    Args:
        limits_unread: whether the unread articles together get just the share of the places that they earn.
    """

    def __init__(self, model: NewsModel, news: News, limits_unread: bool = False) -> None:
        news.clock.check_some_are_live()
        is_live = news.clock.is_live_now()
        live_count = int(is_live.sum())
        # The live articles come first, and those that are not yet published last.
        news = news.with_articles(news.articles.take(np.lexsort((news.clock.is_withheld, ~is_live))))
        counters = Counters(news, only_now=True)
        every_article = tf.range(len(news.articles))[None]
        now = tf.constant([news.clock.now], tf.float64)
        reads = counters.reads.before(tf.cast(every_article, tf.int64), now)[0].numpy()  # [articles, decay rates]
        trending = reads[:, 0]
        ever = reads[:, -1]
        super().__init__(
            news.ids,
            popularity=np.log(_LEAST_READS + (trending + _WEIGHT_OF_OLD_READS * ever if news.has_clock else ever)),
            max_history=model.max_history,
            shelf_size=live_count,
            repeats=False,
            shortlist=None if model.is_a_product else MAX_K,
            likeness=self._cosines,
            attributes=news.articles.attributes,
        )

        self.published_count = fixed(int((~news.clock.is_withheld).sum()))
        encoder = model.article_encoder
        vectors = encoder.encode(encoder.content(news.articles))
        towers = model.article_vectors(vectors)
        self.vectors = growing(vectors)
        self.towers = growing(towers)
        self.shelf_towers = growing(tf.transpose(pad_columns(tf.transpose(towers[:live_count]))))
        self.counters = counters if model.uses_counters else None
        if self.counters is not None:
            ages = counters.ages(every_article, now)[0]
            self.priors = growing(self._priors(model, np.column_stack([ages, trending])[:live_count]))
        self.tokenizer = encoder.subwords.tokenizer if encoder.reads_text_in_graph and encoder.subwords else None
        self.categories = fixed(["", *encoder.categories])
        self.now = fixed(now[0])
        self._date = news.clock.date()
        # Behind a function, where TensorFlow does not track it.
        self._model = lambda: model
        # Traced once, however many signatures call them.
        self._read_vectors = tf.function(lambda *arguments: model.read(*arguments), autograph=False)
        self._score_known = tf.function(self._score_known_lists, autograph=False, reduce_retracing=True)
        self.offsets = growing(tf.zeros(len(news.ids)))
        if limits_unread:
            self.offsets.assign(unread_offsets(news, self._best_scores_for(news)))
            self.priors.assign(self.priors + self.offsets[:live_count])

    def _best_scores_for(self, news: News) -> BestScores:
        """What some of its readers would be shown. It runs eagerly, because tracing would take longer."""
        histories = sampled_histories(news, max(self.max_history, WINDOW))
        for_model = histories[:, -self.max_history :]
        reader = self._model().read(tf.gather(self.vectors, np.maximum(for_model, 0)), for_model != UNKNOWN)
        reading = Reading(reader, tf.constant(histories[:, -WINDOW:]))

        def best_scores(is_member: np.ndarray) -> np.ndarray:
            members = np.flatnonzero(is_member).astype(np.int32)
            rough = self._model().interest(reader, tf.gather(self.towers, members)) + tf.gather(self.priors, members)
            items = members[tf.math.top_k(rough, min(len(members), _SAMPLED_SHORTLIST)).indices.numpy()]
            scores = self._score_known_lists(reading, tf.constant(items)).numpy() if len(members) else rough.numpy()
            scores[(items[..., None] == histories[:, None]).any(axis=2)] = -np.inf
            scores = np.pad(scores, [(0, 0), (0, TOP_PLACES)], constant_values=-np.inf)
            return -np.sort(-scores, axis=1)[:, :TOP_PLACES]

        return best_scores

    def _priors(self, model: NewsModel, basic_counters: np.ndarray) -> tf.Tensor:
        """What the model makes of each age and recent read count alone, for a reader of the most read articles."""
        hottest = tf.argsort(self.popularity.value())[-model.max_history :]
        history = tf.gather(self.vectors, np.resize(hottest, (1, model.max_history)))
        reader = model.read(history, tf.ones(history.shape[:2], tf.bool))
        counters = np.pad(basic_counters, [(0, 0), (0, _FURTHER_COUNTERS)], constant_values=np.nan)
        no_vectors = tf.zeros([1, len(counters), self.vectors.shape[1]])
        no_towers = tf.zeros([1, len(counters), self.towers.shape[1]])
        return model.logits(reader, no_vectors, no_towers, tf.constant(counters[None]))[0]

    def serving_signatures(self) -> dict[str, Any]:
        signatures = super().serving_signatures() | {"score_live": self.score_live}
        if self.tokenizer is not None:
            signatures["score_text"] = tf.function(self._score_text, input_signature=[STRINGS] * 3, autograph=False)
        return signatures

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"now": self._date}

    def encode(self, history: IdLists, details: Details) -> Reading:
        last_read = newest(history.pairs.items, *history.spans(), max(self.max_history, WINDOW))
        for_model = last_read[:, -self.max_history :]
        reader = self._read_vectors(tf.gather(self.vectors, tf.maximum(for_model, 0)), for_model != UNKNOWN)
        return Reading(reader, last_read[:, -WINDOW:])

    def shelf_scores(self, encoded: Reading) -> tf.Tensor:
        scores = self._model().interest(encoded.reader, self.shelf_towers)
        counters = self.counters
        if counters is None:
            return scores

        def with_rough_popularity() -> tf.Tensor:
            """A stand-in for the head, only to choose what it gets to see."""
            rough = scores + pad_columns(self.priors[None])
            rows, items, counts = counters.read_after(encoded.window[:, -_LIFTING_READS:], self.shelf_size)
            return tf.tensor_scatter_nd_add(rough, tf.stack([rows, items], 1), _LIFT * tf.math.log1p(counts))

        return tf.cond(self.shelf_size > MAX_K, with_rough_popularity, lambda: scores)

    def nameable(self, pairs: Pairs) -> Pairs:
        return pairs.where(pairs.items < self.published_count)

    def _cosines(self, items: tf.Tensor) -> tf.Tensor:
        asked = tf.gather(self.vectors, items)
        shelf = tf.gather(self.vectors, tf.range(self.shelf_size))
        return tf.matmul(tf.math.l2_normalize(asked, axis=1), tf.math.l2_normalize(shelf, axis=1), transpose_b=True)

    def list_scores(self, encoded: Reading, items: tf.Tensor) -> tf.Tensor:
        return self._score_known(encoded, items)

    def _score_known_lists(self, encoded: Reading, items: tf.Tensor) -> tf.Tensor:
        counters = self._stored_counters(encoded.window, items)
        vectors = tf.gather(self.vectors, items)
        scores = self._model().logits(encoded.reader, vectors, tf.gather(self.towers, items), counters)
        return scores + tf.gather(self.offsets, items)

    def _stored_counters(self, window: tf.Tensor, items: tf.Tensor, age: tf.Tensor | None = None) -> tf.Tensor | None:
        if self.counters is None:
            return None
        return self.counters(window, items, tf.fill(tf.shape(window)[:1], self.now.value()), age=age)

    def _in_tiles(self, queries: Queries, rows: tf.Tensor, describe: Describe) -> tf.Tensor:
        """Scores candidates of these sorted `rows`."""

        def score(tile_rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
            reading = queries.take(tile_rows).encoded
            return self._model().logits(reading.reader, *describe(reading.window, places))

        return in_tiles(count_rows(rows, tf.size(queries.is_empty)), score)

    @tf.function(input_signature=[STRINGS] * 5, autograph=False)
    def score_live(
        self, history: tf.Tensor, candidates: tf.Tensor, ages: tf.Tensor, reads: tf.Tensor, counters: tf.Tensor
    ) -> Answer:
        """A score for each candidate, in their order, from the caller's counters in place of this version's."""
        histories = self.read_histories(history)
        fields = read_fields(candidates, MAX_CANDIDATES)
        seconds, has_ages = numbers_beside(ages, fields.counts, MAX_AGE)
        read_counts, has_reads = numbers_beside(reads, fields.counts, np.nan)
        basic = tf.cast(tf.stack([tf.minimum(seconds, MAX_AGE), read_counts], axis=1), tf.float32)
        further, further_places, has_counters = _further_counters(counters, fields.rows, fields.counts)
        is_valid = fields.is_within_limit & has_ages & has_reads & has_counters

        named = Pairs(fields.rows, indices_of(self.indices, fields.texts))
        usable = tf.cast(places_where((named.items != UNKNOWN) & tf.gather(is_valid, named.rows)), tf.int32)
        scored = tf.gather(usable, self.filter_barring(histories.clicks).allowed_places(named.take(usable)))
        scored_rows = tf.gather(named.rows, scored)

        def describe(_: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            places = tf.gather(scored, places)
            items = tf.gather(named.items, places)
            given = tf.concat([tf.gather(basic, places), tf.gather(further, tf.gather(further_places, places))], 2)
            return tf.gather(self.vectors, items), tf.gather(self.towers, items), given

        known_reads = tf.where(tf.math.is_nan(basic[:, 1]), 0.0, basic[:, 1])
        scores = tf.where(
            tf.gather(histories.queries.is_empty, scored_rows),
            tf.math.log(_LEAST_READS + tf.gather(known_reads, scored)),
            self._in_tiles(histories.queries, scored_rows, describe),
        )
        scores = tf.tensor_scatter_nd_update(tf.fill(tf.shape(named.rows), NO_SCORE), scored[:, None], scores)
        return _in_order_asked(scores, fields.counts, histories.status, is_valid)

    def _score_text(self, history: tf.Tensor, texts: tf.Tensor, categories: tf.Tensor) -> Answer:
        """A score for each text, in their order, as for an article that has just come out and has no reads."""
        histories = self.read_histories(history)
        is_small = tf.strings.length(texts) <= MAX_TEXT_BYTES
        fields = read_fields(tf.where(is_small, texts, ""), MAX_TEXTS)
        names, has_categories = texts_beside(categories, fields.counts)
        vectors = self._text_vectors(fields.texts, self._category_numbers(names))
        towers = self._model().article_vectors(vectors)

        def describe(window: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
            counters = self._stored_counters(window, tf.fill(tf.shape(places), UNKNOWN), tf.zeros(tf.shape(places)))
            return tf.gather(vectors, places), tf.gather(towers, places), counters

        scores = self._in_tiles(histories.queries, fields.rows, describe)
        scores = tf.where(tf.gather(histories.queries.is_empty, fields.rows), np.float32(np.log(_LEAST_READS)), scores)
        is_valid = is_small & fields.is_within_limit & has_categories
        return _in_order_asked(scores, fields.counts, histories.status, is_valid)

    def _category_numbers(self, names: tf.Tensor) -> tf.Tensor:
        """As the encoder numbers them, with 0 for one that it does not know."""
        known_count = tf.size(self.categories)
        # The known names come first, and so keep their numbers.
        numbers = tf.unique(tf.concat([self.categories, names], 0)).idx[known_count:]
        return tf.where(numbers < known_count, numbers, 0)

    def _text_vectors(self, texts: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """[texts, width], from each text and the number of its category."""
        encoder = self._model().article_encoder

        def encode(part: slice) -> list[tf.Tensor]:
            return [encoder.encode(encoder.content_of_text(texts[part], categories[part]))]

        [vectors] = in_chunks(tf.size(texts), _TEXTS_PER_CHUNK, encode, [tf.float32])
        return tf.ensure_shape(vectors, [None, self.vectors.shape[1]])


def _further_counters(packed: tf.Tensor, rows: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Reads the input `counters` [rows], for `counts` candidates in each row.

    Args:
        rows: [candidates] the row of each.

    Returns:
        The counters [any, further columns]; each candidate's place among them; and [rows] whether a row gave
        all of its counters or none.
    """
    sizes = tf.strings.length(packed)
    has_all = sizes == _FLOAT_BYTES * _FURTHER_COUNTERS * counts
    # Place 0 stands for counters that are not given.
    unknown = np.full(_FURTHER_COUNTERS, np.nan, "<f4").tobytes()
    joined = tf.strings.reduce_join(tf.concat([[unknown], packed[has_all]], 0))
    counters = tf.reshape(tf.io.decode_raw(joined, tf.float32), [-1, _FURTHER_COUNTERS])
    is_given = tf.cast(tf.gather(has_all, rows), tf.int32)
    return counters, tf.cumsum(is_given) * is_given, has_all | (sizes == 0)


def _in_order_asked(scores: tf.Tensor, counts: tf.Tensor, status: tf.Tensor, is_valid: tf.Tensor) -> Answer:
    by_row = tf.RaggedTensor.from_row_lengths(scores, counts, validate=False).to_tensor(NO_SCORE)
    return {
        "scores": tf.ensure_shape(tf.where(is_valid[:, None], by_row, NO_SCORE), [None, None]),
        "status": tf.where(is_valid, status, BAD_INPUT),
    }
