"""RARE: Khattar et al., "A Recurrent Attentive Recommendation Engine for News Aggregators", CIKM 2018 workshops."""

import random
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.indices import UNKNOWN
from tfseq.data.log import Split
from tfseq.data.news import News
from tfseq.data.news.storage import load_news, save_news
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError
from tfseq.layers.attention import ContextAttention
from tfseq.layers.recurrent import RNN
from tfseq.models.base import Model, seeds_from
from tfseq.models.rare import schedule
from tfseq.models.rare.batches import Batch, PaddedSizes, lay_out
from tfseq.models.rare.explanation import attention_weights
from tfseq.models.rare.negatives import BARRED, peer_count, trainable_reads
from tfseq.models.rare.networks import NETWORKS, Reader
from tfseq.models.rare.store import NewsStore
from tfseq.ops import devices, precision
from tfseq.ranking.news import NewsRanker
from tfseq.recipes.rare import PAPER_VECTOR_SIZE, RARESettings
from tfseq.text.encoder import ArticleEncoder
from tfseq.text.pretrained import Pretrained
from tfseq.training.fitting import CallersFit, Fit

# The head scales its features by those of so many batches.
_ADAPTED_BATCHES = 16


@keras.saving.register_keras_serializable("tfseq")
class RARE(Model):
    """Predicts which article a reader reads next. It comes compiled, with its recipe's loss and optimiser.

        model = RARE(news)
        model.fit(news)

    The recipe `original` can also do without `news`, and then takes `(histories, candidates)`. `histories` is
    [batch, history_length, vector_size], oldest first with zeros in front. `candidates` is
    [batch, candidates, vector_size], and the result is the chance of a read [batch, candidates].

    Args:
        news: the articles that it learns its vocabulary from and recommends, and the reads that make them popular.
        encoder: in place of `news`, what a stored model's encoder had learnt.
        settings: `recipe`, and any other field of `RARESettings`.
    """

    def __init__(
        self, news: News | None = None, name: str = "rare", encoder: dict[str, Any] | None = None, **settings: Any
    ) -> None:
        super().__init__(name=name)
        chosen = RARESettings.parse(settings, "RARE")
        seeds = seeds_from(chosen.seed)
        self.article_encoder = None
        self._store = None
        if isinstance(news, News):
            chosen.check_articles(news.articles.has_text(), news.articles.vector_size)
            pretrained = Pretrained.find(chosen.pretrained_name) if chosen.pretrained_name else None
            chosen = chosen.for_vectors(pretrained.size if pretrained else news.articles.vector_size)
            arguments = chosen.encoder_arguments()
            self.article_encoder, articles = ArticleEncoder.learn(
                news.articles, seed=seeds.getrandbits(30), pretrained=pretrained, **arguments
            )
            self._store = NewsStore(news.with_articles(articles).all_as_targets(), self.article_encoder)
        elif encoder:
            self.article_encoder = ArticleEncoder(**chosen.encoder_arguments(), **encoder, seed=chosen.seed or 0)
        elif news is None and chosen.recipe == "original":
            chosen = chosen.model_copy(update={"vector_size": chosen.vector_size or PAPER_VECTOR_SIZE})
        else:
            raise InputError("RARE takes the articles and their reads: pass what tfseq.read_news gives")
        self.settings = chosen
        self.network = NETWORKS[chosen.recipe](self)
        self.layout_seed = seeds.getrandbits(31)
        self._padded_sizes = PaddedSizes()
        self._limits_unread = True
        self._add_layers(seeds)
        self.compile()

    def _add_layers(self, seeds: random.Random) -> None:
        """Stored weights depend on these attributes' names, and on their order."""
        settings = self.settings

        def rnn(return_sequences: bool) -> RNN:
            return RNN(settings.cell, settings.units, settings.article_width, seeds.getrandbits(30), return_sequences)

        def dense(units: int, activation: str | None) -> keras.Layer:
            initializer = keras.initializers.GlorotUniform(seeds.getrandbits(31))
            return precision.Dense(units, activation, kernel_initializer=initializer)

        def tower() -> list[keras.Layer]:
            *hidden, last = settings.tower_units
            return [*(dense(units, "relu") for units in hidden), dense(last, self.network.last_tower_activation)]

        has_specific = settings.encoders != "generic"
        self.specific_encoder = rnn(return_sequences=True) if has_specific else None
        self.attention = ContextAttention(seeds.getrandbits(31)) if has_specific else None
        self.generic_encoder = rnn(return_sequences=False) if settings.encoders != "specific" else None
        self.user_tower = tower()
        self.article_tower = tower()
        self.output_layer = dense(1, None)
        self.output_layer.build((None, settings.tower_units[-1]))
        self.head = self.network.new_head(seeds.getrandbits(30))

        # One pass builds the layers that take their widths from their inputs.
        vectors = tf.zeros((1, settings.max_history, settings.article_width))
        self.read(vectors, tf.ones(vectors.shape[:2], tf.bool))
        self.article_vectors(vectors)
        self.built = True

    # The network. `ranking.news.NewsModel` gives the shapes of the methods that the scorer calls.

    @property
    def max_history(self) -> int:
        return self.settings.max_history

    @property
    def uses_counters(self) -> bool:
        return self.settings.popularity

    @property
    def is_a_product(self) -> bool:
        return self.network.is_a_product

    def read(self, histories: tf.Tensor, is_read: tf.Tensor) -> Reader:
        """Runs the encoders, once a history however many candidates there are."""
        return self.network.read(histories, is_read)

    def article_vectors(self, articles: tf.Tensor) -> tf.Tensor:
        """From [..., article width] to [..., last tower width]."""
        return self.network.article_vectors(articles)

    def interest(self, reader: Reader, towers: tf.Tensor) -> tf.Tensor:
        return tf.matmul(reader.user, towers, transpose_b=True) + self.output_layer.bias

    def logits(self, reader: Reader, vectors: tf.Tensor, towers: tf.Tensor, counters: tf.Tensor | None) -> tf.Tensor:
        return self.network.logits(reader, vectors, towers, counters)

    def call(self, inputs: Batch | tuple[Any, Any], training: bool = False) -> Any:
        """[reads, candidates] the chance that each is read. In a `Batch`, the first candidate is the one that was."""
        with precision.mixed(training and self.settings.mixed_precision):
            logits = self._batch_logits(inputs, training) if isinstance(inputs, Batch) else self._vector_logits(*inputs)
        return self.network.chances(logits)

    def _batch_logits(self, batch: Batch, training: bool) -> tf.Tensor:
        vectors = self.store().encoder(batch.content, training=training)
        reader = self.read(tf.gather(vectors, tf.maximum(batch.histories, 0)), batch.histories != UNKNOWN)
        rivals = tf.gather(vectors, batch.rivals)
        towers = tf.gather(self.article_vectors(rivals), batch.candidates)
        if training and self.settings.contrast:
            self.add_loss(self.settings.contrast * self._contrast_loss(reader, towers, batch.corrections))
        return self.logits(reader, tf.gather(rivals, batch.candidates), towers, batch.counters) - batch.corrections

    def _contrast_loss(self, reader: Reader, towers: tf.Tensor, corrections: tf.Tensor) -> tf.Tensor:
        """The towers alone must tell the read article from its peers, where only the reader's taste can help."""
        width = 1 + peer_count(self.settings.negatives)
        barred = tf.where(corrections[:, :width] == BARRED, BARRED, 0.0)
        scores = self.network.product(reader, towers[:, :width]) - barred
        return -tf.reduce_mean(tf.nn.log_softmax(scores)[:, 0])

    def _vector_logits(self, histories: Any, candidates: Any) -> tf.Tensor:
        length = self.settings.history_length
        size = self.settings.vector_size
        if self.settings.recipe != "original":
            raise InputError("fit and evaluate take this model's own batches: pass model.batches(news)")
        if tuple(histories.shape[1:]) != (length, size) or tuple(candidates.shape[2:]) != (size,):
            raise InputError(
                f"RARE takes histories [batch, {length}, {size}] and candidates [batch, candidates, {size}], "
                f"not {list(histories.shape)} and {list(candidates.shape)}"
            )
        reader = self.read(histories, tf.ones(tf.shape(histories)[:2], tf.bool))
        return self.logits(reader, candidates, self.article_vectors(candidates), None)

    # Training.

    def usual_optimizer(self) -> keras.Optimizer:
        read_count = 0 if self._store is None else len(self.news.reads.items)
        return schedule.usual_optimizer(self.settings, read_count)

    def compile(self, optimizer: Any = None, loss: Any = None, *arguments: Any, **kwargs: Any) -> None:
        """A loss or metric of yours gets one-hot labels and the result of `call`, both [reads, candidates]."""
        super().compile(optimizer, loss or self.network.usual_loss, *arguments, **kwargs)

    def fit(self, x: Any = None, *arguments: Any, **kwargs: Any) -> keras.callbacks.History:
        """Given `batches`, it is Keras' own. Given news, it trains the whole recipe on that news' targets.

        The model then keeps those articles and reads too. `epochs` defaults to the recipe's, and
        `validation_data` may be news.
        """
        if not isinstance(x, News):
            return super().fit(x, *arguments, **kwargs)
        epochs = kwargs.pop("epochs", None)
        if arguments or (epochs is not None and epochs < 1):
            raise InputError("with news, name the other arguments of fit, and give 1 or more epochs: epochs=3")
        validation = kwargs.pop("validation_data", None)
        self._store = self.store().extended_by(x)
        self._limits_unread = True
        # Before the validation batches, because the head adapts to the first ones that it sees.
        stage = schedule.whole_stage(self, x, epochs or self.settings.epochs)
        if validation is not None:
            stage = stage._replace(
                validation_data=self.batches(validation) if isinstance(validation, News) else validation
            )
        fit = CallersFit(self, **kwargs)
        fit(stage)
        return fit.history

    @classmethod
    def learn(cls, settings: dict[str, Any], train: News, items: Vocabulary, fit: Fit) -> Self:
        model = cls(train, **settings)
        fit(schedule.whole_stage(model, train, model.settings.epochs))
        return model

    def learn_newest(self, split: Split, items: Vocabulary, fit: Fit) -> Self:
        self.informed_of(split.validation)
        fit(schedule.newest_stage(self, split.validation))
        return self

    def batches(self, news: News, reads: np.ndarray | None = None) -> tf.data.Dataset:
        """The newest targets of `news`, or the `reads` at these places, as `fit` and `evaluate` take them."""
        if not isinstance(news, News):
            raise InputError("RARE takes what tfseq.read_news gives, not sessions")
        content = self.store().content_of(news)
        reads = trainable_reads(news, self.settings.max_reads) if reads is None else reads
        replicas = devices.replicas(self)
        batches = devices.undistributed(
            lambda: lay_out(news, reads, content, self.settings, self._padded_sizes, self.layout_seed, replicas)
        )
        if self.uses_counters and self.head is not None and not self.head.is_adapted():
            self.head.adapt(np.concatenate([batch.counters for batch, _ in batches.take(_ADAPTED_BATCHES)]))
        # A batch cannot be divided, since its reads share its articles. So each replica gets one of its own.
        return batches if replicas == 1 else batches.batch(replicas, drop_remainder=True)

    def train_step(self, data: Any) -> Any:
        return super().train_step(self._own_part(data))

    def test_step(self, data: Any) -> Any:
        return super().test_step(self._own_part(data))

    def _own_part(self, data: Any) -> Any:
        is_stacked = devices.replicas(self) > 1 and isinstance(data[0], Batch)
        return tf.nest.map_structure(lambda part: part[0], data) if is_stacked else data

    # Its articles and reads, and answers from them.

    def store(self) -> NewsStore:
        if self._store is None:
            raise InputError("this RARE has no articles: make it with RARE(news), or pass news when you import it")
        return self._store

    @property
    def news(self) -> News:
        """The articles and reads that it answers from."""
        return self.store().news

    @property
    def reads_given_vectors(self) -> bool:
        return self.settings.text == "vectors"

    def informed_of(self, news: News) -> Self:
        self._store = self.store().replaced_by(news)
        self._limits_unread = True
        return self

    @devices.on_one_device
    def ranker(self) -> NewsRanker:
        return NewsRanker(self, self.news, self._limits_unread and self.uses_counters)

    def item_vectors(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        self.news.clock.check_some_are_live()
        return self.news.ids, self.store().vectors().numpy(), self.news.clock.is_live_now()

    def attention_over(self, history: list[str]) -> list[float] | None:
        return attention_weights(self, history)

    # Saving.

    def save_assets(self, folder: str) -> None:
        if self._store is not None:
            save_news(self.news, Path(folder))

    def load_assets(self, folder: str | None) -> None:
        if self.article_encoder is not None and folder:
            self._store = NewsStore(load_news(Path(folder)), self.article_encoder)

    def get_config(self) -> dict[str, Any]:
        encoder = None if self.article_encoder is None else self.article_encoder.learnt_config()
        own = {"settings": self.settings.model_dump(mode="json"), "encoder": encoder}
        return super().get_config() | own | {"limits_unread": self._limits_unread}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        model = cls(None, config["name"], config.get("encoder"), **cls.stored_settings(config, RARESettings))
        # A file without this key answers as it did when it was stored, until it is given news.
        model._limits_unread = config.get("limits_unread", False)
        return model
