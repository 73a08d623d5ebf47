"""Finds the classes of a user's own that a config names."""

import pkgutil
from typing import TypeVar

import keras

from tfseq.errors import InputError

Base = TypeVar("Base")


def user_class(name: str, base: type[Base]) -> type[Base]:
    """Imports a subclass of `base`, and registers it with Keras, so that a model that holds it can be loaded.

    Args:
        name: such as "attention.WindowAttention", for a class in attention.py.
    """
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"the class {name!r} cannot be imported ({error}). Write it as module.Class, "
            "and put the module beside the config or on the Python path."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name!r} must be a subclass of {base.__name__}")
    if keras.saving.get_registered_name(found) == found.__name__:
        keras.saving.register_keras_serializable(found.__module__)(found)
    return found
