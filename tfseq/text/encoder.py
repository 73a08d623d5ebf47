"""The layer that gives each article its vector, in one of four ways."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.errors import InputError
from tfseq.ops.bags import bag_sums
from tfseq.ops.noise import is_kept
from tfseq.text.doc2vec import Doc2Vec
from tfseq.text.pretrained import Pretrained
from tfseq.text.subwords import Subwords

_MAX_CATEGORIES = 1000
_TOKEN_DROPOUT = 0.5
_CATEGORY_SPREAD = 0.05
# Adam's steps have one size, so this sets how fast the reads reshape the embeddings.
_EMBEDDING_SPREAD = 1.0
_TINY = 1e-12


class Content(NamedTuple):
    """Some articles, as the encoder takes them. The parts that it does not use are empty."""

    categories: tf.Tensor  # [articles] 0 for none
    vectors: tf.Tensor  # [articles, vector size]
    tokens: tf.Tensor  # [tokens] of all the articles, end to end
    owners: tf.Tensor  # [tokens] the article that each belongs to; negative for padding


@keras.saving.register_keras_serializable("tfseq")
class ArticleEncoder(keras.layers.Layer):
    """Gives each article a vector: the sum of its subword embeddings, or one that was made elsewhere.

        encoder, articles = ArticleEncoder.learn(articles, "subwords", vector_size=64, output_width=64)
        vectors = encoder(encoder.content(articles))

    Args:
        text: where the vectors come from: `subwords`, `doc2vec`, `vectors` for the catalogue's own, or the name of
            a pretrained encoder.
        vector_size: their width.
        output_width: if given, they are brought to this width, joined by the category, and given length 1.
            For `subwords` it equals `vector_size`.
        subwords: for `subwords` and `doc2vec`, the vocabulary, or its `to_text`.
        categories: those that have a vector of their own.
        seed: of its first weights and its dropout.
        pretrained: that encoder, or its fields.
    """

    def __init__(
        self,
        text: str,
        vector_size: int,
        output_width: int | None = None,
        subwords: Subwords | str | None = None,
        categories: Sequence[str] = (),
        seed: int = 0,
        pretrained: Pretrained | dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.text = text
        self.vector_size = vector_size
        self.output_width = output_width
        self.subwords = Subwords.from_text(subwords) if isinstance(subwords, str) else subwords
        self.categories = list(categories)
        self.seed = seed
        self.pretrained = Pretrained(**pretrained) if isinstance(pretrained, dict) else pretrained
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.doc2vec = None
        self.embeddings = None
        self.projection = None
        self.category_vectors = None
        if self.subwords and text == "doc2vec":
            self.doc2vec = Doc2Vec(self.subwords, vector_size)
        elif self.subwords:
            self.embeddings = self.add_weight((self.subwords.size, vector_size), "zeros", name="embeddings")
        if output_width is not None:
            if self.embeddings is None:
                initializer = keras.initializers.GlorotUniform(seed)
                self.projection = self.add_weight((vector_size, output_width), initializer, name="projection")
            initializer = keras.initializers.RandomNormal(stddev=_CATEGORY_SPREAD, seed=seed + 1)
            self.category_vectors = self.add_weight((len(categories) + 1, output_width), initializer, name="categories")
        if self.pretrained:
            self.centre = self.add_weight((vector_size,), "zeros", trainable=False, name="centre")
        self.built = True

    @property
    def reads_text_in_graph(self) -> bool:
        return self.embeddings is not None

    @classmethod
    def learn(
        cls,
        articles: Catalogue,
        text: str,
        vector_size: int,
        output_width: int | None = None,
        seed: int = 0,
        pretrained: Pretrained | None = None,
    ) -> tuple[Self, Catalogue]:
        """An encoder for these articles, and the articles with any vectors that it takes."""
        subwords = None if text == "vectors" or pretrained else Subwords.learn(articles.texts)
        encoder = cls(text, vector_size, output_width, subwords, _commonest(articles.categories), seed, pretrained)
        if pretrained:
            vectors = pretrained.vectors(articles.texts)
            encoder.centre.assign(vectors.sum(axis=0) / max(vectors.any(axis=1).sum(), 1))
            return encoder, replace(articles, vectors=vectors)
        if encoder.doc2vec is not None:
            return encoder, replace(articles, vectors=encoder.doc2vec.learn(articles.texts, seed))
        if subwords and encoder.embeddings is not None:
            start = subwords.latent_vectors(articles.texts, vector_size)
            encoder.embeddings.assign(_EMBEDDING_SPREAD * start / (start.std() + _TINY))
        return encoder, encoder.completed(articles, articles)

    def completed(self, articles: Catalogue, known: Catalogue) -> Catalogue:
        """`articles` with the vectors that this encoder takes. Those of the `known` articles are not made again."""
        if self.embeddings is not None:
            return replace(articles, vectors=None)
        make_vectors = self._vector_maker()
        if make_vectors is None and articles.vector_size not in (None, self.vector_size):
            raise InputError(
                f"the article vectors have size {articles.vector_size}, and must have model.vector_size: "
                f"{self.vector_size}."
            )
        if known.vectors is None or (make_vectors is None and articles.vectors is None):
            raise InputError("this model reads your own article vectors, and none are given. Set data.vectors.")
        old_rows = indices_in(known.ids, articles.ids)
        vectors = np.where(old_rows[:, None] == UNKNOWN, 0, known.vectors[old_rows])
        if make_vectors is not None:
            is_same = pc.equal(known.texts.take(np.maximum(old_rows, 0)), articles.texts).to_numpy(False)
            new = np.flatnonzero((old_rows == UNKNOWN) | ~is_same)
            if len(new):
                vectors[new] = make_vectors(articles.texts.take(new))
        elif articles.vectors is not None:
            vectors = np.where(articles.vectors.any(axis=1, keepdims=True), articles.vectors, vectors)
        return replace(articles, vectors=vectors)

    def _vector_maker(self) -> Callable[[pa.Array], np.ndarray] | None:
        """What gives texts their vectors outside the graph, if anything does."""
        if self.pretrained:
            return self.pretrained.vectors
        return None if self.doc2vec is None else self.doc2vec.infer

    def content(self, articles: Catalogue) -> Content:
        """What `call` takes, for articles that are `completed`."""
        categories = 1 + indices_in(pa.array(self.categories, pa.string()), articles.categories)
        if self.subwords and self.embeddings is not None:
            return self.content_of_text(articles.texts, tf.constant(categories))
        no_tokens = tf.zeros([0], tf.int32)
        return Content(tf.constant(categories), tf.constant(articles.vectors), no_tokens, no_tokens)

    def content_of_text(self, texts: tf.Tensor | pa.Array, categories: tf.Tensor) -> Content:
        """As `content`, from `texts` [articles] and the numbers of their `categories`, inside a graph too."""
        assert self.subwords
        tokens = self.subwords.tokens(texts)
        owners = tf.cast(tokens.value_rowids(), tf.int32)
        return Content(categories, tf.zeros([tf.size(categories), 0]), tokens.values, owners)

    def encode(self, content: Content, training: bool = False) -> tf.Tensor:
        """Calls the layer."""
        return self(content, training=training)

    def call(self, content: Content, training: bool = False) -> tf.Tensor:
        """[articles, `output_width` or else `vector_size`]. Training drops half of the tokens."""
        vectors = content.vectors
        if self.embeddings is not None:
            owners = content.owners
            if training:
                owners = tf.where(is_kept(tf.shape(owners), _TOKEN_DROPOUT, self.seed_generator), owners, UNKNOWN)
            embeddings = tf.convert_to_tensor(self.embeddings.value)
            vectors = _unit(bag_sums(embeddings, content.tokens, owners, tf.size(content.categories), training))
        if self.pretrained:
            # Some encoders put all texts close together. An article without text stays at zero.
            vectors -= self.centre * tf.sign(tf.reduce_max(tf.abs(vectors), 1, keepdims=True))
        if self.projection is not None:
            vectors = _unit(_unit(vectors) @ self.projection)
        if self.category_vectors is None:
            return vectors
        # The product makes the gradient dense, as Adam wants it.
        return _unit(vectors + tf.gather(self.category_vectors * 1.0, content.categories))

    def learnt_config(self) -> dict[str, Any]:
        """The arguments that `learn` took from the articles."""
        return {
            "subwords": self.subwords and self.subwords.to_text(),
            "categories": list(self.categories),
            "pretrained": self.pretrained and asdict(self.pretrained),
        }

    def get_config(self) -> dict[str, Any]:
        own = {"text": self.text, "vector_size": self.vector_size, "output_width": self.output_width, "seed": self.seed}
        return super().get_config() | own | self.learnt_config()


def _commonest(categories: pa.Array) -> list[str]:
    counts = pc.value_counts(categories.filter(pc.not_equal(categories, "")))
    commonest = counts.take(pc.sort_indices(counts, [("counts", "descending"), ("values", "ascending")]))
    return commonest[:_MAX_CATEGORIES].field("values").to_pylist()


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    # The floor keeps the gradient small at an article without text.
    return tf.math.l2_normalize(vectors, axis=1, epsilon=1e-4)
