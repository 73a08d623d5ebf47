"""GRU4Rec: Hidasi et al., ICLR 2016, and Hidasi and Karatzoglou, CIKM 2018."""

import json
import math
import warnings
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf
from pyarrow import parquet

from tfseq.client.inputs import SEPARATOR
from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN
from tfseq.data.log import Split
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError
from tfseq.features.content import ContentShape
from tfseq.layers.sequence_encoder import SequenceEncoder
from tfseq.models.gru4rec import stages
from tfseq.models.gru4rec.network import SessionNetwork
from tfseq.models.gru4rec.newcomers import newcomers_in
from tfseq.models.gru4rec.scorer import ranker_with_head, ranker_without_head
from tfseq.models.user_classes import user_class
from tfseq.ops import devices
from tfseq.ranking.incremental import IncrementalRanker
from tfseq.recipes.gru4rec import GRU4RecSettings
from tfseq.text.content_reader import ContentReader
from tfseq.training.fitting import CallersFit, Fit

# The last epoch of a warm start takes so many times the targets of the new slice.
_REPLAYED_SLICES = 10
_CATALOGUE_FILE = "items.parquet"
# How many items each data set from `batches` has left out. Only training on one is worth a warning.
_UNKNOWN_ITEMS: weakref.WeakKeyDictionary[tf.data.Dataset, int] = weakref.WeakKeyDictionary()


@keras.saving.register_keras_serializable("tfseq")
class GRU4Rec(SessionNetwork):
    """Predicts the next click of a session. It comes compiled, with its recipe's loss and optimiser.

        model = GRU4Rec(sessions.vocabulary, units=128)
        model.fit(sessions)
        model.export("serving/1")

    Args:
        vocabulary: the items that it can read and recommend, with any event types and catalogue.
        name: Keras' name for the model.
        sequence_encoder: a new layer of your own, to read sessions in place of the GRU.
        content: how an earlier model read its catalogue. Only `grown` and loading pass it.
        settings: `recipe`, and any other field of `GRU4RecSettings`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        name: str = "gru4rec",
        *,
        sequence_encoder: SequenceEncoder | None = None,
        content: ContentReader | ContentShape | None = None,
        **settings: Any,
    ) -> None:
        chosen = GRU4RecSettings.parse(settings, "GRU4Rec")
        if sequence_encoder is None and chosen.encoder:
            sequence_encoder = _named_encoder(chosen)
        if content is None and vocabulary.catalogue is not None and chosen.use_content and chosen.scoring == "cosine":
            content = ContentReader.learn(vocabulary.catalogue, chosen.content_columns)
        vocabulary = _as_taken(vocabulary, chosen, has_content=content is not None)
        shape = content.shape if isinstance(content, ContentReader) else content
        super().__init__(vocabulary, chosen, sequence_encoder, shape, name)
        if isinstance(content, ContentReader):
            self.read_content(content)

    @devices.on_one_device
    def ranker(self) -> IncrementalRanker:
        if self.head is None or not self.head.is_adapted():
            return ranker_without_head(self)
        return ranker_with_head(self)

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
        """A copy for another vocabulary, ready to train on. Items are matched by raw id; new ones start afresh.

        It takes the kinds of input that this model does. Without a catalogue of its own, it keeps this one's.
        """
        own = self.vocabulary
        vocabulary = replace(vocabulary, type_names=own.type_names, spans_visits=own.spans_visits)
        if vocabulary.catalogue is None and own.catalogue is not None:
            vocabulary = vocabulary.with_catalogue(own.catalogue)
        arguments: dict[str, Any] = self.settings.model_dump() | {"use_content": self.content_reader is not None}
        if self.content_reader is not None and vocabulary.catalogue is not None:
            arguments["content"] = self.content_reader.with_labels_of(vocabulary.catalogue)
        with self.distribute_strategy.scope():
            if not self.gru_layers:
                encoder = self.sequence_encoder
                arguments["sequence_encoder"] = type(encoder).from_config(encoder.get_config())
            model = type(self)(vocabulary, self.name, **arguments)
            model.take_weights_from(self, own.indices(model.vocabulary.ids))
        model.newcomers = newcomers_in(model.vocabulary, own, self.newcomers)
        if model.head is not None and self.head is not None:
            model.head.set_weights(self.head.get_weights())
            model.head.count(self.head.counted.indexed_by(model.vocabulary))
        return model

    def with_catalogue(self, catalogue: Catalogue) -> Self:
        """A copy that knows the items, prices and stock of this whole `catalogue`, without training."""
        return self.grown(self.vocabulary.with_catalogue(catalogue))

    def save_assets(self, folder: str) -> None:
        if self.vocabulary.catalogue is not None:
            parquet.write_table(self.vocabulary.catalogue.to_table(), Path(folder, _CATALOGUE_FILE))
        if self.content_reader is not None:
            self.content_reader.save(Path(folder))

    def load_assets(self, folder: str | None) -> None:
        if not (folder and Path(folder, _CATALOGUE_FILE).exists()):
            return
        catalogue = Catalogue.from_table(parquet.ParquetFile(Path(folder, _CATALOGUE_FILE)).read())
        self.vocabulary = replace(self.vocabulary, catalogue=catalogue)
        if self.content_shape is not None:
            self.read_content(ContentReader.load(Path(folder)))

    def get_config(self) -> dict[str, Any]:
        vocabulary = self.vocabulary
        config = super().get_config() | {
            "settings": self.settings.model_dump(mode="json"),
            # Strings, because Keras would walk a list element by element.
            "ids": SEPARATOR.join(vocabulary.ids.to_pylist()),
            "counts": SEPARATOR.join(map(str, vocabulary.counts.tolist())),
            "type_names": list(vocabulary.type_names),
            "spans_visits": vocabulary.spans_visits,
        }
        if self.content_shape is not None:
            config["content"] = self.content_shape._asdict()
            config["newcomers"] = json.dumps(dict(self.newcomers))
        if not self.gru_layers:
            config["sequence_encoder"] = keras.layers.serialize(self.sequence_encoder)
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = cls.stored_settings(config, GRU4RecSettings)
        vocabulary = Vocabulary(
            ids=config["ids"].split(SEPARATOR),
            counts=np.array(config["counts"].split(SEPARATOR), np.int64),
            # A file of format 1 has neither.
            type_names=tuple(config.get("type_names", ())),
            spans_visits=config.get("spans_visits", False),
        )
        if "content" in config:
            arguments["content"] = ContentShape(**config["content"])
        if "sequence_encoder" in config:
            arguments["sequence_encoder"] = keras.layers.deserialize(config["sequence_encoder"])
        elif arguments["encoder"]:
            # A file must never make tfseq import a module.
            raise InputError("this model's file names an encoder, and does not hold it")
        model = cls(vocabulary, config["name"], **arguments)
        model.newcomers = json.loads(config.get("newcomers", "{}"))
        return model


def _as_taken(vocabulary: Vocabulary, settings: GRU4RecSettings, has_content: bool) -> Vocabulary:
    """Without what a model of these settings does not take. Only content can place an item that has no clicks."""
    if settings.purchase_type and settings.purchase_type not in vocabulary.type_names:
        known = ", ".join(vocabulary.type_names) or "none"
        raise InputError(f"model.purchase_type is {settings.purchase_type!r}, and the log's types are: {known}")
    return replace(
        vocabulary if has_content else vocabulary.clicked(),
        type_names=vocabulary.type_names if settings.use_types else (),
        spans_visits=vocabulary.spans_visits and settings.across_visits,
    )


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
