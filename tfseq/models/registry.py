"""The models that a config can name."""

import keras

from tfseq.models.base import Model
from tfseq.models.gru4rec.model import GRU4Rec
from tfseq.models.rare.model import RARE
from tfseq.models.user_classes import user_class
from tfseq.recipes import ModelSettings

# By `model.type`.
MODELS: dict[str, type[Model]] = {"gru4rec": GRU4Rec, "rare": RARE}


def model_class(settings: ModelSettings) -> type[Model]:
    """The class of the model that these settings describe."""
    ours = MODELS[settings.type]
    return user_class(settings.subclass, ours) if settings.subclass else ours


def register_user_classes(settings: ModelSettings) -> None:
    """Lets Keras load a stored model that is made of the classes that these settings name."""
    for name in settings.user_classes():
        user_class(name, keras.Layer)
