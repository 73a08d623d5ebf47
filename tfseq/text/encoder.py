"""The layer that gives each article its vector, in whichever of the three ways the settings name."""

import base64
from dataclasses import replace
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.data.catalogue import Catalogue
from tfseq.data.vocabulary import UNKNOWN, indices_in
from tfseq.errors import InputError
from tfseq.ops.bags import bag_sums
from tfseq.ops.noise import is_kept
from tfseq.recipes.rare import RARESettings
from tfseq.text.doc2vec import Doc2Vec
from tfseq.text.subwords import Subwords

_MAX_CATEGORIES = 1000
_TOKEN_DROPOUT = 0.5


class Content(NamedTuple):
    """Some articles, as the encoder takes them. The parts that it does not use are empty."""

    categories: tf.Tensor  # [articles] 0 for none
    vectors: tf.Tensor  # [articles, vector size]
    tokens: tf.Tensor  # [tokens] of all the articles, end to end
    owners: tf.Tensor  # [tokens] the article that each belongs to; negative for padding


class ArticleEncoder(keras.layers.Layer):
    """The sum of an article's subword embeddings, or a vector made elsewhere.

    For the recipe `default` that is brought to the model's width, joined by the category, and given length 1.
    """

    def __init__(self, settings: RARESettings, subwords: Subwords | None, categories: list[str], seed: int) -> None:
        super().__init__()
        self.settings, self.subwords, self.categories = settings, subwords, categories
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.doc2vec = self.embeddings = self.projection = self.category_vectors = None
        if subwords and settings.text == "doc2vec":
            self.doc2vec = Doc2Vec(subwords, settings.vector_size)
        elif subwords:
            self.embeddings = self.add_weight((subwords.size, settings.vector_size), "zeros", name="embeddings")
        if settings.recipe == "default":
            width = settings.article_width
            if self.embeddings is None:
                initializer = keras.initializers.GlorotUniform(seed)
                self.projection = self.add_weight((settings.vector_size, width), initializer, name="projection")
            initializer = keras.initializers.RandomNormal(stddev=0.05, seed=seed + 1)
            self.category_vectors = self.add_weight((len(categories) + 1, width), initializer, name="categories")
        self.built = True

    @property
    def reads_text_in_graph(self) -> bool:
        return self.embeddings is not None

    @classmethod
    def learn(cls, articles: Catalogue, settings: RARESettings, seed: int) -> tuple[Self, Catalogue]:
        """An encoder for these articles, and the articles with any vectors that it takes."""
        counts = pc.value_counts(articles.categories.filter(pc.not_equal(articles.categories, "")))
        commonest = counts.take(pc.sort_indices(counts, [("counts", "descending"), ("values", "ascending")]))
        subwords = None if settings.text == "vectors" else Subwords.learn(articles.texts)
        encoder = cls(settings, subwords, commonest[:_MAX_CATEGORIES].field("values").to_pylist(), seed)
        if encoder.doc2vec is not None:
            return encoder, replace(articles, vectors=encoder.doc2vec.learn(articles.texts, seed))
        if subwords and encoder.embeddings is not None:
            start = subwords.latent_vectors(articles.texts, settings.vector_size)
            # Adam's steps have one size, so this scale sets how fast the reads reshape the embeddings.
            encoder.embeddings.assign(0.2 * start / (start.std() + 1e-12))
        return encoder, encoder.completed(articles, articles)

    def completed(self, articles: Catalogue, known: Catalogue) -> Catalogue:
        """`articles` with the vectors that this encoder takes. Those of the `known` articles are not made again."""
        if self.embeddings is not None:
            return replace(articles, vectors=None)
        if articles.vectors is not None and self.doc2vec is None:
            self.settings.check_articles(True, articles.vector_size)
        if known.vectors is None or (self.doc2vec is None and articles.vectors is None):
            raise InputError("this model reads your own article vectors, and none are given. Set data.vectors.")
        old_rows = indices_in(known.ids, articles.ids)
        vectors = np.where(old_rows[:, None] == UNKNOWN, 0, known.vectors[old_rows])
        if self.doc2vec is not None:
            is_same = pc.equal(known.texts.take(np.maximum(old_rows, 0)), articles.texts).to_numpy(False)
            new = np.flatnonzero((old_rows == UNKNOWN) | ~is_same)
            if len(new):
                vectors[new] = self.doc2vec.infer(articles.texts.take(new))
        elif articles.vectors is not None:
            vectors = np.where(articles.vectors.any(axis=1, keepdims=True), articles.vectors, vectors)
        return replace(articles, vectors=vectors)

    def content(self, articles: Catalogue) -> Content:
        categories = 1 + indices_in(pa.array(self.categories, pa.string()), articles.categories)
        if self.subwords and self.embeddings is not None:
            return self.content_of_text(articles.texts, tf.constant(categories))
        no_tokens = tf.zeros([0], tf.int32)
        return Content(tf.constant(categories), tf.constant(articles.vectors), no_tokens, no_tokens)

    def content_of_text(self, texts: tf.Tensor | pa.Array, categories: tf.Tensor) -> Content:
        assert self.subwords
        tokens = self.subwords.tokens(texts)
        owners = tf.cast(tokens.value_rowids(), tf.int32)
        return Content(categories, tf.zeros([tf.size(categories), 0]), tokens.values, owners)

    def encode(self, content: Content, training: bool = False) -> tf.Tensor:
        """[articles, the settings' `article_width`]."""
        vectors = content.vectors
        if self.embeddings is not None:
            owners = content.owners
            if training:
                owners = tf.where(is_kept(tf.shape(owners), _TOKEN_DROPOUT, self.seed_generator), owners, UNKNOWN)
            embeddings = tf.convert_to_tensor(self.embeddings.value)
            vectors = _unit(bag_sums(embeddings, content.tokens, owners, tf.size(content.categories), training))
        if self.projection is not None:
            vectors = _unit(_unit(vectors) @ self.projection)
        if self.category_vectors is None:
            return vectors
        # The product makes the gradient dense, as Adam wants it.
        return _unit(vectors + tf.gather(self.category_vectors * 1.0, content.categories))

    def stored(self) -> dict[str, Any]:
        proto = self.subwords and base64.b64encode(self.subwords.proto).decode()
        return {"subwords": proto, "categories": self.categories}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], settings: RARESettings) -> Self:
        subwords = Subwords(base64.b64decode(stored["subwords"])) if stored["subwords"] else None
        return cls(settings, subwords, stored["categories"], settings.seed or 0)


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    # The floor keeps the gradient small at an article without text.
    return tf.math.l2_normalize(vectors, axis=1, epsilon=1e-4)
