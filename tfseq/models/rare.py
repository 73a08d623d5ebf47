"""RARE: Khattar et al., "A Recurrent Attentive Recommendation Engine for News Aggregators", CIKM 2018 workshops."""

from typing import Any, Self

import keras
from keras import ops

from tfseq.errors import InputError
from tfseq.layers.attention import ContextAttention
from tfseq.models.base import Model
from tfseq.recipes import RARESettings


@keras.saving.register_keras_serializable("tfseq")
def keras2_hard_sigmoid(x: Any) -> Any:
    """The gate function that the original ran with. Keras 3's `hard_sigmoid` has another slope."""
    return ops.clip(0.2 * x + 0.5, 0.0, 1.0)


@keras.saving.register_keras_serializable("tfseq")
class RARE(Model):
    """The chance that a reader reads an article next, from article vectors. It comes compiled.

        model = RARE(recipe="original", cell="gru")
        model.fit((histories, candidates), labels, batch_size=256)

    `histories` is [batch, history_length, vector_size], oldest first with zeros in front. `candidates` is
    [batch, candidates, vector_size], and the result [batch, candidates]: a history is encoded once for all of them.

    Args:
        settings: fields of `RARESettings`.
    """

    def __init__(self, name: str = "rare", **settings: Any) -> None:
        super().__init__(name=name)
        self.settings = chosen = RARESettings.parse(settings, "RARE")
        self.specific_encoder = self.attention = self.generic_encoder = None
        if chosen.encoders != "generic":
            self.specific_encoder = _recurrent_layer(chosen, return_sequences=True)
            self.attention = ContextAttention()
        if chosen.encoders != "specific":
            self.generic_encoder = _recurrent_layer(chosen, return_sequences=False)
        # Of one shape, but sharing no weights.
        self.user_tower, self.article_tower = (
            [keras.layers.Dense(units, "relu") for units in chosen.tower_units] for _ in range(2)
        )
        self.output_layer = keras.layers.Dense(1)
        self((ops.zeros((1, chosen.history_length, chosen.vector_size)), ops.zeros((1, 1, chosen.vector_size))))
        self.compile()

    def compile(
        self, optimizer: Any = None, loss: Any = "binary_crossentropy", jit_compile: bool | str = True, **kwargs: Any
    ) -> None:
        """As Keras' `compile`, with the original's loss, Keras 2.0's Adadelta and XLA as defaults."""
        if optimizer is None:
            optimizer = keras.optimizers.Adadelta(learning_rate=1.0, rho=0.95, epsilon=1e-8)
        super().compile(optimizer, loss, jit_compile=jit_compile and not kwargs.get("run_eagerly"), **kwargs)

    def user_vectors(self, histories: Any) -> Any:
        """[batch, last tower width]."""
        interests = []
        if self.specific_encoder is not None and self.attention is not None:
            interests.append(self.attention(self.specific_encoder(histories)))
        if self.generic_encoder is not None:
            interests.append(self.generic_encoder(histories))
        return _through(self.user_tower, ops.concatenate(interests, axis=-1))

    def article_vectors(self, articles: Any) -> Any:
        """From [..., vector_size] to [..., last tower width]."""
        return _through(self.article_tower, articles)

    def call(self, inputs: tuple[Any, Any]) -> Any:
        histories, candidates = inputs
        length, size = self.settings.history_length, self.settings.vector_size
        if tuple(histories.shape[1:]) != (length, size) or tuple(candidates.shape[2:]) != (size,):
            raise InputError(
                f"RARE takes histories [batch, {length}, {size}] and candidates [batch, candidates, {size}], "
                f"not {list(histories.shape)} and {list(candidates.shape)}"
            )
        products = self.user_vectors(histories)[:, None] * self.article_vectors(candidates)
        # Keras' cross-entropy finds the logits behind its own sigmoid, and so stays exact near 0 and 1.
        return keras.activations.sigmoid(self.output_layer(products)[..., 0])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"settings": self.settings.model_dump(mode="json")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(config["name"], **cls.stored_settings(config, RARESettings))


def _recurrent_layer(settings: RARESettings, return_sequences: bool) -> keras.layers.RNN:
    # A cell in a plain RNN is never swapped for a cuDNN op, which a CPU server could not run.
    if settings.cell == "lstm":
        cell = keras.layers.LSTMCell(settings.units, recurrent_activation=keras2_hard_sigmoid)
    elif settings.cell == "gru":
        cell = keras.layers.GRUCell(settings.units, recurrent_activation=keras2_hard_sigmoid, reset_after=False)
    else:
        cell = keras.layers.SimpleRNNCell(settings.units)
    return keras.layers.RNN(cell, return_sequences=return_sequences)


def _through(tower: list[keras.Layer], vectors: Any) -> Any:
    for layer in tower:
        vectors = layer(vectors)
    return vectors
