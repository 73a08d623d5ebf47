"""What tfseq's Keras models share: how they are stored."""

from typing import Any

import keras

from tfseq.errors import InputError
from tfseq.settings import Settings

FORMAT_VERSION = 1


class Model(keras.Model):
    """A model that is built and compiled when it is made, and whose config has a format version."""

    def get_config(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "name": self.name}

    @staticmethod
    def stored_settings(config: dict[str, Any], kind: type[Settings]) -> dict[str, Any]:
        if config["format_version"] > FORMAT_VERSION:
            raise InputError("this model was saved by a newer tfseq: upgrade tfseq to load it")
        # A setting that is newer than the file takes its plain default, not what the recipe has become.
        return dict(kind.model_construct(**config["settings"]))

    def build_from_config(self, config: dict[str, Any]) -> None:
        """Nothing is left to build."""

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras skips this for a model with its own `compile`, and would load it without its optimiser's state.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_weights)
