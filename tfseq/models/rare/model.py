"""RARE: Khattar et al., "A Recurrent Attentive Recommendation Engine for News Aggregators", CIKM 2018 workshops."""

import random
from pathlib import Path
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.log import Split
from tfseq.data.news import News
from tfseq.data.news.storage import load_news, save_news
from tfseq.data.vocabulary import UNKNOWN, Vocabulary, indices_in
from tfseq.errors import InputError
from tfseq.features.news_counters import COLUMNS
from tfseq.layers.attention import ContextAttention
from tfseq.layers.popularity_head import PopularityHead
from tfseq.layers.recurrent import RNN
from tfseq.models.base import Model, seeds_from
from tfseq.models.rare.batches import LEAST_STEPS, Batch, Room, lay_out
from tfseq.models.rare.negatives import trainable_reads
from tfseq.ops import devices, precision
from tfseq.ranking.news import NewsRanker
from tfseq.recipes.rare import RARESettings
from tfseq.text.encoder import ArticleEncoder
from tfseq.training.fitting import Fit, Stage

_HEAD_UNITS = 64
# Unit vectors are too faint to move gates and towers.
_GAIN = 4.0


class Reader(NamedTuple):
    user: tf.Tensor  # [rows, last tower width] the user tower, times the output layer's weights
    probes: tf.Tensor  # [rows, history length + 1, article width] the last articles, then the mean of more
    context: tf.Tensor  # [rows, head units]


@keras.saving.register_keras_serializable("tfseq")
class RARE(Model):
    """Predicts which article a reader reads next. It comes compiled, with its recipe's loss and optimiser.

        model = RARE(news)
        model.fit(model.batches(news), epochs=2, shuffle=False)

    The recipe `original` can also do without `news`, and then takes `(histories, candidates)`. `histories` is
    [batch, history_length, vector_size], oldest first with zeros in front. `candidates` is
    [batch, candidates, vector_size], and the result is the chance of a read [batch, candidates].

    Args:
        news: the articles that it learns its vocabulary from and recommends, and the reads that make them popular.
        settings: `recipe`, and any other field of `RARESettings`.
    """

    def __init__(
        self, news: News | None = None, name: str = "rare", encoder: dict[str, Any] | None = None, **settings: Any
    ) -> None:
        super().__init__(name=name)
        chosen = RARESettings.parse(settings, "RARE")
        seeds = seeds_from(chosen.seed)
        self.news, self.article_encoder = None, None
        if isinstance(news, News):
            chosen.check_articles(news.articles.has_text(), news.articles.vector_size)
            chosen = chosen.for_vectors(news.articles.vector_size)
            self.article_encoder, articles = ArticleEncoder.learn(news.articles, chosen, seeds.getrandbits(30))
            self.news = news.with_articles(articles).all_as_targets()
        elif encoder:
            self.article_encoder = ArticleEncoder.from_stored(encoder, chosen)
        elif news is None and chosen.recipe == "original":
            chosen = chosen.model_copy(update={"vector_size": chosen.vector_size or 300})
        else:
            raise InputError("RARE takes the articles and their reads: pass what tfseq.read_news gives")
        self.settings, self._room, self._layout_seed = chosen, Room(), seeds.getrandbits(31)
        self._add_layers(seeds)
        self.compile()

    def _add_layers(self, seeds: random.Random) -> None:
        settings, is_default = self.settings, self.settings.recipe == "default"

        def dense(units: int, activation: str | None) -> keras.Layer:
            initializer = keras.initializers.GlorotUniform(seeds.getrandbits(31))
            return precision.Dense(units, activation, kernel_initializer=initializer)

        self.specific_encoder = self.attention = self.generic_encoder = self.head = None
        if settings.encoders != "generic":
            self.specific_encoder = RNN(settings.cell, settings.units, settings.article_width, seeds.getrandbits(30))
            self.attention = ContextAttention(seeds.getrandbits(31))
        if settings.encoders != "specific":
            self.generic_encoder = RNN(settings.cell, settings.units, settings.article_width, seeds.getrandbits(30))
        # Of one shape, but sharing no weights. A last ReLU would die under Adam's larger steps.
        activations = ["relu"] * (len(settings.tower_units) - 1) + [None if is_default else "relu"]
        self.user_tower, self.article_tower = (
            [dense(*layer) for layer in zip(settings.tower_units, activations, strict=True)] for _ in range(2)
        )
        self.output_layer = dense(1, None)
        self.output_layer.build((None, settings.tower_units[-1]))
        if is_default:
            reader_width = settings.units * (1 + (settings.encoders == "both")) + settings.article_width
            self.head = PopularityHead(_HEAD_UNITS, 5, reader_width, seeds.getrandbits(30))
        vectors = tf.zeros((1, settings.max_history, settings.article_width))
        self.read(vectors, tf.ones(vectors.shape[:2], tf.bool))
        self.article_vectors(vectors)
        self.built = True

    @property
    def max_history(self) -> int:
        return self.settings.max_history

    @property
    def uses_counters(self) -> bool:
        return self.settings.popularity

    @property
    def is_a_product(self) -> bool:
        return self.head is None

    def usual_optimizer(self) -> keras.Optimizer:
        if self.settings.recipe == "original":  # Keras 2.0's defaults
            return keras.optimizers.Adadelta(self.settings.learning_rate, rho=0.95, epsilon=1e-8)
        # Averaging the weights over a fifth of an epoch does what a falling rate would, and needs no planned end.
        reads = min(len(self.news.reads.items) if self.news else 0, self.settings.max_reads)
        span = max(reads / self.settings.batch_size, LEAST_STEPS) / 5
        return keras.optimizers.Adam(self.settings.learning_rate, use_ema=True, ema_momentum=1 - 1 / span)

    def compile(self, optimizer: Any = None, loss: Any = None, *arguments: Any, **kwargs: Any) -> None:
        usual_loss = "binary_crossentropy" if self.head is None else "categorical_crossentropy"
        super().compile(optimizer, loss or usual_loss, *arguments, **kwargs)

    def read(self, histories: tf.Tensor, is_read: tf.Tensor) -> Reader:
        """Runs the encoders, once a history however many candidates there are."""
        length, weights = self.settings.history_length, tf.cast(is_read, histories.dtype)[..., None]
        recent, interests = histories[:, -length:] * weights[:, -length:], []
        inputs, step_weights, mask = self._steps(recent, is_read[:, -length:])
        if self.specific_encoder is not None and self.attention is not None:
            states = tf.stack(self.specific_encoder.states(inputs, step_weights), 1)
            interests.append(self.attention(states, mask=mask))
        if self.generic_encoder is not None:
            interests.append(self.generic_encoder.states(inputs, step_weights)[-1])
        probes = context = histories[:, 0, :1]  # only the head reads them
        if self.head is not None:
            taste = tf.matmul(weights, histories, transpose_a=True)[:, 0] / tf.maximum(tf.reduce_sum(weights, 1), 1.0)
            interests.append(_GAIN * taste)
            probes = tf.concat([recent, taste[:, None]], axis=1)
            context = self.head.from_reader(tf.concat(interests, axis=-1))
        user = _through(self.user_tower, tf.concat(interests, axis=-1)) * self.output_layer.kernel[:, 0]
        return Reader(user, probes, context)

    def _steps(self, recent: tf.Tensor, is_read: tf.Tensor) -> tuple[tf.Tensor, Any, tf.Tensor | None]:
        """The encoders' inputs [steps, rows, width], each step's weight, and the attention's mask."""
        inputs = tf.transpose(recent, [1, 0, 2])
        if self.head is None:
            return inputs, None, None
        return _GAIN * inputs, tf.unstack(tf.cast(is_read, recent.dtype)[..., None], axis=1), is_read

    def article_vectors(self, articles: tf.Tensor) -> tf.Tensor:
        """From [..., article width] to [..., last tower width]."""
        return _through(self.article_tower, articles if self.head is None else _GAIN * articles)

    def interest(self, reader: Reader, towers: tf.Tensor) -> tf.Tensor:
        return tf.matmul(reader.user, towers, transpose_b=True) + self.output_layer.bias

    def logits(self, reader: Reader, vectors: tf.Tensor, towers: tf.Tensor, counters: tf.Tensor | None) -> tf.Tensor:
        interest = tf.matmul(towers, reader.user[..., None])[..., 0] + self.output_layer.bias
        if self.head is None:
            return interest
        cosines = tf.matmul(vectors, reader.probes, transpose_b=True)  # [rows, candidates, probes]
        recent = cosines[..., :-1]
        likeness = [recent[..., -1], tf.reduce_max(recent, 2), 2 * tf.reduce_mean(recent, 2), 2 * cosines[..., -1]]
        if not self.uses_counters:
            counters = tf.fill([tf.shape(towers)[0], tf.shape(towers)[1], len(COLUMNS)], np.nan)
        return interest + self.head.scores(counters, 2 * tf.stack([interest / 2, *likeness], 2), reader.context)

    def call(self, inputs: Batch | tuple[Any, Any], training: bool = False) -> Any:
        with precision.mixed(training and self.settings.mixed_precision):
            logits = self._batch_logits(inputs, training) if isinstance(inputs, Batch) else self._vector_logits(*inputs)
        # Keras' cross-entropy finds the logits behind its own activations, and so stays exact near 0 and 1.
        return keras.activations.sigmoid(logits) if self.head is None else keras.activations.softmax(logits)

    def _batch_logits(self, batch: Batch, training: bool) -> tf.Tensor:
        vectors = self._parts()[1].encode(batch.content, training)
        reader = self.read(tf.gather(vectors, tf.maximum(batch.histories, 0)), batch.histories != UNKNOWN)
        rivals = tf.gather(vectors, batch.rivals)
        own_vectors, towers = (tf.gather(part, batch.candidates) for part in (rivals, self.article_vectors(rivals)))
        return self.logits(reader, own_vectors, towers, batch.counters) - batch.corrections

    def _vector_logits(self, histories: Any, candidates: Any) -> tf.Tensor:
        length, size = self.settings.history_length, self.settings.vector_size
        if self.head is not None:
            raise InputError("fit and evaluate take this model's own batches: pass model.batches(news)")
        if tuple(histories.shape[1:]) != (length, size) or tuple(candidates.shape[2:]) != (size,):
            raise InputError(
                f"RARE takes histories [batch, {length}, {size}] and candidates [batch, candidates, {size}], "
                f"not {list(histories.shape)} and {list(candidates.shape)}"
            )
        reader = self.read(histories, tf.ones(tf.shape(histories)[:2], tf.bool))
        return self.logits(reader, candidates, self.article_vectors(candidates), None)

    def _parts(self) -> tuple[News, ArticleEncoder]:
        if self.news is None or self.article_encoder is None:
            raise InputError("this RARE has no articles: make it with RARE(news), or pass news when you import it")
        return self.news, self.article_encoder

    def batches(self, news: News, reads: np.ndarray | None = None) -> tf.data.Dataset:
        """The newest targets of `news`, or the `reads` at these places, as `fit` and `evaluate` take them."""
        own, encoder = self._parts()
        if not isinstance(news, News):
            raise InputError("RARE takes what tfseq.read_news gives, not sessions")
        content = encoder.content(encoder.completed(news.articles, own.articles))
        reads = trainable_reads(news, self.settings.max_reads) if reads is None else reads
        replicas = devices.replicas(self)
        batches = devices.undistributed(
            lambda: lay_out(news, reads, content, self.settings, self._room, self._layout_seed, replicas)
        )
        if self.head is not None and self.uses_counters and not self.head.is_adapted():
            self.head.adapt(np.concatenate([batch.counters for batch, _ in batches.take(16)]))
        # A batch cannot be divided, since its reads share its articles. So each replica gets one of its own.
        return batches if replicas == 1 else batches.batch(replicas, drop_remainder=True)

    def train_step(self, data: Any) -> Any:
        return super().train_step(self._own_part(data))

    def test_step(self, data: Any) -> Any:
        return super().test_step(self._own_part(data))

    def _own_part(self, data: Any) -> Any:
        is_stacked = devices.replicas(self) > 1 and isinstance(data[0], Batch)
        return tf.nest.map_structure(lambda part: part[0], data) if is_stacked else data

    @devices.on_one_device
    def ranker(self) -> NewsRanker:
        return NewsRanker(self, self._parts()[0])

    def item_vectors(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        news, encoder = self._parts()
        return news.ids, encoder.encode(encoder.content(news.articles)).numpy(), news.clock.is_live_now()

    def attention_over(self, history: list[str]) -> list[float] | None:
        if self.attention is None or self.specific_encoder is None:
            return None
        (news, encoder), length = self._parts(), self.settings.history_length
        items, weights = indices_in(news.ids, pa.array(history, pa.string())), np.zeros(len(history))
        if len(places := np.flatnonzero(items != UNKNOWN)[-length:]):
            padding, vectors = length - len(places), encoder.encode(encoder.content(news.articles.take(items[places])))
            is_read = tf.range(length)[None] >= padding
            inputs, step_weights, mask = self._steps(tf.pad(vectors, [[padding, 0], [0, 0]])[None], is_read)
            states = tf.stack(self.specific_encoder.states(inputs, step_weights), 1)
            weights[places] = self.attention.attention(states, mask)[0, padding:]
        return weights.tolist()

    @classmethod
    def learn(cls, settings: dict[str, Any], train: News, items: Vocabulary, fit: Fit) -> Self:
        model = cls(train, **settings)
        reads, epochs = trainable_reads(train, model.settings.max_reads), model.settings.epochs
        if model.settings.recipe == "default":
            fit(Stage(model, model.batches(train, reads), len(reads), epochs))
            return model
        held, kept = np.split(np.random.default_rng(model._layout_seed).permutation(reads), [-(-len(reads) // 5)])
        stop = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
        fit(Stage(model, model.batches(train, kept), len(kept), epochs, [stop], model.batches(train, held)))
        return model

    def learn_newest(self, split: Split, items: Vocabulary, fit: Fit) -> Self:
        assert isinstance(split.validation, News)
        news, limit = split.validation, self.settings.max_reads
        own = self.informed_of(news)._parts()[0]
        # The slice may be one read a reader, too few to go on with alone.
        recent = trainable_reads(own, min(limit, len(news.reads.items)) // 5 + 1)
        reads = np.union1d(trainable_reads(news, limit), recent)
        fit(Stage(self, self.batches(own, reads), len(reads), 1))
        return self

    def informed_of(self, sessions: News) -> Self:
        own, encoder = self._parts()
        self.news = sessions.with_articles(encoder.completed(sessions.articles, own.articles)).all_as_targets()
        return self

    def save_assets(self, folder: str) -> None:
        if self.news is not None:
            save_news(self.news, Path(folder))

    def load_assets(self, folder: str | None) -> None:
        if self.article_encoder is not None and folder:
            self.news = load_news(Path(folder))

    def get_config(self) -> dict[str, Any]:
        encoder = None if self.article_encoder is None else self.article_encoder.stored()
        return super().get_config() | {"settings": self.settings.model_dump(mode="json"), "encoder": encoder}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(None, config["name"], config.get("encoder"), **cls.stored_settings(config, RARESettings))


def _through(tower: list[keras.Layer], vectors: Any) -> Any:
    for layer in tower:
        vectors = layer(vectors)
    return vectors
