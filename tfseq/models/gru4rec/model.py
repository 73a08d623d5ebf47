"""GRU4Rec: Hidasi et al., ICLR 2016, and Hidasi and Karatzoglou, CIKM 2018."""

import math
import warnings
import weakref
from typing import Any, Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.client.inputs import SEPARATOR
from tfseq.data.log import Split
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import UNKNOWN, Vocabulary
from tfseq.errors import InputError
from tfseq.layers.sequence_encoder import SequenceEncoder
from tfseq.models.gru4rec import stages
from tfseq.models.gru4rec.network import SessionNetwork
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.models.user_classes import user_class
from tfseq.ops import devices
from tfseq.ranking.incremental import IncrementalRanker
from tfseq.ranking.reranking import RerankingRanker
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.training.fitting import CallersFit, Fit

# The last epoch of a warm start takes so many times the targets of the new slice.
_REPLAYED_SLICES = 10
# How many items each data set from `batches` has left out. Only training on one is worth a warning.
_UNKNOWN_ITEMS: weakref.WeakKeyDictionary[tf.data.Dataset, int] = weakref.WeakKeyDictionary()


@keras.saving.register_keras_serializable("tfseq")
class GRU4Rec(SessionNetwork):
    """Predicts the next click of a session. It comes compiled, with its recipe's loss and optimiser.

        model = GRU4Rec(sessions.vocabulary, units=128)
        model.fit(sessions)
        model.export("serving/1")

    Args:
        vocabulary: the items that it can read and recommend.
        name: Keras' name for the model.
        sequence_encoder: a new layer of your own, to read sessions in place of the GRU.
        settings: `recipe`, and any other field of `GRU4RecSettings`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        name: str = "gru4rec",
        *,
        sequence_encoder: SequenceEncoder | None = None,
        **settings: Any,
    ) -> None:
        chosen = GRU4RecSettings.parse(settings, "GRU4Rec")
        if sequence_encoder is None and chosen.encoder:
            sequence_encoder = _named_encoder(chosen)
        super().__init__(vocabulary, chosen, sequence_encoder, name)

    @devices.on_one_device
    def ranker(self) -> IncrementalRanker:
        if self.head is None or not self.head.is_adapted():
            return IncrementalRanker(Replayer(self))
        return RerankingRanker(Replayer(self), self.head)

    def batches(self, sessions: Sessions) -> tf.data.Dataset:
        batches = super().batches(sessions)
        _UNKNOWN_ITEMS[batches] = self._unknown_items(sessions)
        return batches

    def fit(self, x: Any = None, *arguments: Any, **kwargs: Any) -> keras.callbacks.History:
        """Given sessions, trains every part of the recipe. Given `batches`, it is Keras' own, for the GRU alone.

        Args:
            x: sessions, or `model.batches(sessions)`.
            kwargs: those of Keras' `fit`. With sessions, `validation_data` may be sessions too.
        """
        if isinstance(x, tf.data.Dataset):
            _warn_of_unknown_items(_UNKNOWN_ITEMS.get(x, 0))
        if not isinstance(x, Sessions):
            return super().fit(x, *arguments, **kwargs)

        epochs = kwargs.pop("epochs", None)
        if arguments or (epochs is not None and epochs < 1):
            raise InputError("with sessions, name the other arguments of fit, and give 1 or more epochs: epochs=3")
        _warn_of_unknown_items(self._unknown_items(x))
        if isinstance(kwargs.get("validation_data"), Sessions):
            kwargs["validation_data"] = self.batches(kwargs["validation_data"])
        fit = CallersFit(self, **kwargs)
        stages.learn(self, x, epochs or self.settings.epochs, fit)
        return fit.history

    def _unknown_items(self, sessions: Sessions) -> int:
        is_clicked = np.bincount(sessions.items[sessions.items != UNKNOWN], minlength=len(sessions.ids)) > 0
        is_unknown = self.vocabulary.indices(sessions.ids) == UNKNOWN
        return int(np.count_nonzero(is_clicked & is_unknown))

    @classmethod
    def learn(cls, settings: dict[str, Any], train: Sessions, items: Vocabulary, fit: Fit) -> Self:
        model = cls(items, **settings)
        stages.learn(model, train, model.settings.epochs, fit)
        return model

    def learn_newest(self, split: Split, items: Vocabulary, fit: Fit) -> Self:
        older, newest = split
        model = self.grown(items)
        # Many passes over the slice alone would overfit it. A few, then one with older clicks, ranked later ones best.
        schedule = stages.Schedule(
            passes=math.ceil(self.settings.epochs / stages.EPOCHS_PER_PASS),
            epochs=1,
            replayed_targets=_REPLAYED_SLICES * newest.target_count,
        )
        stages.take_in(model, newest, older.followed_by(newest), schedule, fit)
        return model

    def items_with(self, items: Vocabulary) -> Vocabulary:
        return items.with_those_of(self.vocabulary)

    def item_vectors(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        embeddings = self.item_matrix().numpy()[:, : self.item_space.width]
        return self.vocabulary.ids, embeddings, np.ones(len(embeddings), bool)

    def grown(self, vocabulary: Vocabulary) -> Self:
        """A copy for another vocabulary, ready to train on. Items are matched by raw id; new ones start afresh."""
        with self.distribute_strategy.scope():
            encoder = None
            if not self.gru_layers:
                encoder = type(self.sequence_encoder).from_config(self.sequence_encoder.get_config())
            model = type(self)(vocabulary, self.name, **_encoder_argument(encoder), **self.settings.model_dump())
            model.take_weights_from(self, self.vocabulary.indices(vocabulary.ids))
        if model.head is not None and self.head is not None:
            model.head.set_weights(self.head.get_weights())
            model.head.count(self.head.counted.indexed_by(vocabulary))
        return model

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {
            "settings": self.settings.model_dump(mode="json"),
            # Strings, because Keras would walk a list element by element.
            "ids": SEPARATOR.join(self.vocabulary.ids.to_pylist()),
            "counts": SEPARATOR.join(map(str, self.vocabulary.counts.tolist())),
        }
        if not self.gru_layers:
            config["sequence_encoder"] = keras.layers.serialize(self.sequence_encoder)
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        settings = cls.stored_settings(config, GRU4RecSettings)
        counts = np.array(config["counts"].split(SEPARATOR), np.int64)
        vocabulary = Vocabulary(config["ids"].split(SEPARATOR), counts)
        encoder = None
        if "sequence_encoder" in config:
            encoder = keras.layers.deserialize(config["sequence_encoder"])
        elif settings["encoder"]:
            # A file must never make tfseq import a module.
            raise InputError("this model's file names an encoder, and does not hold it")
        return cls(vocabulary, config["name"], **_encoder_argument(encoder), **settings)


def _encoder_argument(encoder: SequenceEncoder | None) -> dict[str, Any]:
    return {} if encoder is None else {"sequence_encoder": encoder}


def _named_encoder(settings: GRU4RecSettings) -> SequenceEncoder:
    assert settings.encoder is not None
    encoder_class = user_class(settings.encoder, SequenceEncoder)
    try:
        return encoder_class(**settings.encoder_arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"model.encoder_arguments do not suit {settings.encoder}: {error}") from error


def _warn_of_unknown_items(count: int) -> None:
    if count:
        warnings.warn(
            f"{count:,} items of these sessions are not in the model's vocabulary, so their clicks are skipped. "
            "To learn them, fit model.grown(model.items_with(sessions.vocabulary))",
            stacklevel=3,
        )
