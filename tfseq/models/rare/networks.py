"""RARE's two networks: the paper's, and the recipe `default`, which adds a head and learns by softmax.

The layers are attributes of the model, because stored weights are found by those names. A network wires them.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseq.features.news_counters import COLUMNS
from tfseq.layers.popularity_head import PopularityHead

if TYPE_CHECKING:
    from tfseq.models.rare.model import RARE

_HEAD_UNITS = 64
# The towers' product, then the cosine with the last article, the most alike, the mean one, and the reader's taste.
_SIMILARITIES = 5
# Unit vectors are too faint to move gates and towers.
_GAIN = 4.0


class Reader(NamedTuple):
    """What a network makes of a history. Only the head reads `probes` and `context`."""

    user: tf.Tensor  # [rows, last tower width] the user tower, times the output layer's weights
    probes: tf.Tensor  # [rows, history length + 1, article width] the last articles, then the mean of more
    context: tf.Tensor  # [rows, head units]


class Network(ABC):
    """The methods are those of `ranking.news.NewsModel`, which gives their shapes."""

    usual_loss: ClassVar[str]
    last_tower_activation: ClassVar[str | None]
    is_a_product: ClassVar[bool]

    def __init__(self, model: "RARE") -> None:
        self.model = model

    @abstractmethod
    def new_head(self, seed: int) -> PopularityHead | None:
        """For the model to keep as `head`."""

    @abstractmethod
    def read(self, histories: tf.Tensor, is_read: tf.Tensor) -> Reader: ...

    @abstractmethod
    def encoder_inputs(self, recent: tf.Tensor, is_read: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        """What the encoders take for the `recent` articles [rows, history length, width], and their mask."""

    @abstractmethod
    def article_vectors(self, articles: tf.Tensor) -> tf.Tensor: ...

    @abstractmethod
    def logits(
        self, reader: Reader, vectors: tf.Tensor, towers: tf.Tensor, counters: tf.Tensor | None
    ) -> tf.Tensor: ...

    @abstractmethod
    def chances(self, logits: tf.Tensor) -> tf.Tensor:
        """[rows, candidates]. Keras' cross-entropy finds the logits behind its own activations, and so stays exact."""

    def _recent(self, histories: tf.Tensor, is_read: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The articles that the encoders read, with zeros for the padding, and which of them are no padding."""
        length = self.model.settings.history_length
        is_read = is_read[:, -length:]
        return histories[:, -length:] * tf.cast(is_read, histories.dtype)[..., None], is_read

    def _interests(self, recent: tf.Tensor, is_read: tf.Tensor) -> list[tf.Tensor]:
        """[rows, units] from each encoder."""
        model = self.model
        inputs, mask = self.encoder_inputs(recent, is_read)
        interests = []
        if model.specific_encoder is not None and model.attention is not None:
            interests.append(model.attention(model.specific_encoder(inputs, mask=mask), mask=mask))
        if model.generic_encoder is not None:
            interests.append(model.generic_encoder(inputs, mask=mask))
        return interests

    def _user(self, interests: tf.Tensor) -> tf.Tensor:
        return _through(self.model.user_tower, interests) * self.model.output_layer.kernel[:, 0]

    def product(self, reader: Reader, towers: tf.Tensor) -> tf.Tensor:
        """[rows, candidates] the score of the two towers alone."""
        return tf.matmul(towers, reader.user[..., None])[..., 0] + self.model.output_layer.bias


class OriginalNetwork(Network):
    """The authors' code: the product of two towers. Its encoders read the padding too."""

    usual_loss = "binary_crossentropy"
    last_tower_activation = "relu"
    is_a_product = True

    def new_head(self, seed: int) -> None:
        return None

    def read(self, histories: tf.Tensor, is_read: tf.Tensor) -> Reader:
        interests = tf.concat(self._interests(*self._recent(histories, is_read)), axis=-1)
        unused = histories[:, 0, :1]
        return Reader(self._user(interests), probes=unused, context=unused)

    def encoder_inputs(self, recent: tf.Tensor, is_read: tf.Tensor) -> tuple[tf.Tensor, None]:
        return recent, None

    def article_vectors(self, articles: tf.Tensor) -> tf.Tensor:
        return _through(self.model.article_tower, articles)

    def logits(self, reader: Reader, vectors: tf.Tensor, towers: tf.Tensor, counters: tf.Tensor | None) -> tf.Tensor:
        return self.product(reader, towers)

    def chances(self, logits: tf.Tensor) -> tf.Tensor:
        return keras.activations.sigmoid(logits)


class DefaultNetwork(Network):
    """Adds the mean of a longer history, and a head that scores counters and similarities."""

    usual_loss = "categorical_crossentropy"
    # A last ReLU would die under Adam's larger steps.
    last_tower_activation = None
    is_a_product = False

    @property
    def _head(self) -> PopularityHead:
        assert self.model.head is not None
        return self.model.head

    def new_head(self, seed: int) -> PopularityHead:
        settings = self.model.settings
        encoder_count = 2 if settings.encoders == "both" else 1
        reader_width = encoder_count * settings.units + settings.article_width
        return PopularityHead(_HEAD_UNITS, _SIMILARITIES, reader_width, seed)

    def read(self, histories: tf.Tensor, is_read: tf.Tensor) -> Reader:
        recent, is_recent_read = self._recent(histories, is_read)
        weights = tf.cast(is_read, histories.dtype)[..., None]  # [rows, max history, 1]
        taste = tf.matmul(weights, histories, transpose_a=True)[:, 0] / tf.maximum(tf.reduce_sum(weights, 1), 1.0)
        interests = tf.concat([*self._interests(recent, is_recent_read), _GAIN * taste], axis=-1)
        probes = tf.concat([recent, taste[:, None]], axis=1)
        return Reader(self._user(interests), probes, self._head.from_reader(interests))

    def encoder_inputs(self, recent: tf.Tensor, is_read: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _GAIN * recent, is_read

    def article_vectors(self, articles: tf.Tensor) -> tf.Tensor:
        return _through(self.model.article_tower, _GAIN * articles)

    def logits(self, reader: Reader, vectors: tf.Tensor, towers: tf.Tensor, counters: tf.Tensor | None) -> tf.Tensor:
        product = self.product(reader, towers)
        cosines = tf.matmul(vectors, reader.probes, transpose_b=True)  # [rows, candidates, probes]
        with_recent = cosines[..., :-1]
        # The factors bring all to about the spread of the head's other inputs.
        similarities = [
            product,
            2 * with_recent[..., -1],
            2 * tf.reduce_max(with_recent, 2),
            4 * tf.reduce_mean(with_recent, 2),
            4 * cosines[..., -1],
        ]
        if not self.model.uses_counters:
            counters = tf.fill([tf.shape(towers)[0], tf.shape(towers)[1], len(COLUMNS)], np.nan)
        return product + self._head(counters, tf.stack(similarities, 2), reader.context)

    def chances(self, logits: tf.Tensor) -> tf.Tensor:
        return keras.activations.softmax(logits)


# By the settings' `recipe`.
NETWORKS: dict[str, type[Network]] = {"original": OriginalNetwork, "default": DefaultNetwork}


def _through(tower: list[keras.Layer], vectors: Any) -> Any:
    for layer in tower:
        vectors = layer(vectors)
    return vectors
