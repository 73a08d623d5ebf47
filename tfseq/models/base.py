"""What tfseq's Keras models share: what a run asks of them, and how they are compiled and stored."""

import random
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfseq.data.log import Split
from tfseq.data.vocabulary import Vocabulary
from tfseq.errors import InputError
from tfseq.export.saved_model import export_model
from tfseq.ops import devices
from tfseq.ranking.ranker import Ranker
from tfseq.support.settings import Settings
from tfseq.training.fitting import Fit

FORMAT_VERSION = 2
_SEED_BITS = 31


class Model(keras.Model):
    """A model that is built and compiled when it is made, and whose config has a format version."""

    jit_compile: bool

    def __init__(self, **kwargs: Any) -> None:
        # Before the first weight, which starts the devices.
        devices.set_up()
        super().__init__(**kwargs)

    @classmethod
    def learn(cls, settings: dict[str, Any], train: Any, items: Vocabulary, fit: Fit) -> Self:
        """A new model that has learnt from `train`.

        Args:
            settings: the arguments of its constructor.
            train: `News` if the model's settings have `reads_news`, and otherwise `Sessions`.
            items: the items of `train`.
            fit: runs each stage of the training.
        """
        raise NotImplementedError

    def learn_newest(self, split: Split, items: Vocabulary, fit: Fit) -> Self:
        """Goes on training, and returns the model to serve. This one must not be used afterwards.

        Args:
            split: this model has learnt from its first part, and now learns from the second.
            items: the items of both parts.
            fit: runs each stage of the training.
        """
        raise NotImplementedError

    def items_with(self, items: Vocabulary) -> Vocabulary:
        """`items`, and any others that it has weights for."""
        return items

    def informed_of(self, sessions: Any) -> Self:
        """Takes in what it needs to rank the items of `sessions` without training, such as new articles."""
        return self

    def ranker(self) -> Ranker:
        """The scorer for the weights as they are now."""
        raise NotImplementedError

    def item_vectors(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Its items' ids, vectors whose cosine says how alike they are, and whether each may be recommended."""
        raise NotImplementedError

    def export(self, filepath: str | Path, format: str = "tf_saved_model", verbose: bool | None = None) -> None:
        """Writes the SavedModel that TF Serving runs, with raw ids in and out, to a new folder.

        Args:
            filepath: the folder, such as "serving/1".
            format: only this one of Keras' formats can hold the look-up tables and strings.
            verbose: taken as in Keras. Nothing is printed.
        """
        if format != "tf_saved_model":
            raise InputError(f"tfseq's models export as 'tf_saved_model' only, not as {format!r}")
        export_model(self, filepath)

    def attention_over(self, history: list[str]) -> list[float] | None:
        """The weight that it gives to each click, if it has any to show."""
        return None

    def fit(self, *arguments: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras' own. It warns if it must leave a GPU unused."""
        devices.warn_of_an_unused_card()
        return super().fit(*arguments, **kwargs)

    def compile(self, optimizer: Any = None, loss: Any = None, jit_compile: bool | str = True, **kwargs: Any) -> None:
        """As Keras' `compile`, with the recipe's optimiser as default, and XLA unless it is distributed."""
        jit_compile = jit_compile and not kwargs.get("run_eagerly")
        super().compile(optimizer or self.usual_optimizer(), loss, jit_compile=jit_compile, **kwargs)
        # Not in the stored config, so that the model is compiled again when it loads on one device.
        if devices.is_distributed(self):
            self.jit_compile = False

    def _maybe_symbolic_build(self, *_: Any, **__: Any) -> None:
        # Private in Keras, whose version is bounded for it. Nothing public turns this off.
        # Under a strategy Keras would average a batch over the replicas to trace it, which indices do not survive.
        self.build_optimizer()

    def build_optimizer(self) -> None:
        """Creates the optimiser's variables if it has none yet, so that they can be saved or restored."""
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_weights)

    def usual_optimizer(self) -> keras.Optimizer:
        """A new optimiser as the model's settings describe it: the default of `compile`."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "name": self.name}

    @staticmethod
    def stored_settings(config: dict[str, Any], kind: type[Settings]) -> dict[str, Any]:
        """The settings in a saved model's `config`, as the class `kind` has them. Refuses a newer format."""
        if config["format_version"] > FORMAT_VERSION:
            raise InputError("this model was saved by a newer tfseq: upgrade tfseq to load it")
        # A setting that is newer than the file takes its plain default, not what the recipe has become.
        return dict(kind.model_construct(**config["settings"]))

    def build_from_config(self, config: dict[str, Any]) -> None:
        """Nothing is left to build."""

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras skips this for a model with its own `compile`, and would load it without its optimiser's state.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.build_optimizer()


def seeds_from(seed: int | None) -> random.Random:
    """The source of a model's seeds. Without a `seed` it follows `keras.utils.set_random_seed`."""
    return random.Random(random.getrandbits(_SEED_BITS) if seed is None else seed)


def next_seed(seeds: random.Random) -> int:
    """Draws a seed for one layer or generator from a source that `seeds_from` made."""
    return seeds.getrandbits(_SEED_BITS)


def without_autotune(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Turns tf.data's tuner off. There is nothing to tune, and an epoch's end would wait for its thread to wake."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.with_options(options)
