"""Sequence-aware recommendation on TensorFlow and Keras 3.

The names here load on first use, so that importing tfseq does not import TensorFlow.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfseq.client import AsyncClient as AsyncClient
    from tfseq.client import Client as Client
    from tfseq.data.reading.articles import read_catalogue as read_catalogue
    from tfseq.data.reading.load import read_log as read_log
    from tfseq.data.reading.news import read_news as read_news
    from tfseq.data.sessions import Sessions as Sessions
    from tfseq.data.vocabulary import Vocabulary as Vocabulary
    from tfseq.errors import InputError as InputError
    from tfseq.errors import ModelRefusedError as ModelRefusedError
    from tfseq.errors import ServingError as ServingError
    from tfseq.export.saved_model import export_model as export_model
    from tfseq.layers.sequence_encoder import SequenceEncoder as SequenceEncoder
    from tfseq.models.gru4rec.model import GRU4Rec as GRU4Rec
    from tfseq.models.gru4rec.tfrs_index import to_tfrs_index as to_tfrs_index
    from tfseq.models.rare.model import RARE as RARE
    from tfseq.models.rare.original_checkpoint import import_rare_checkpoint as import_rare_checkpoint
    from tfseq.recommender import Recommender as Recommender

_MODULES = {
    "Client": "client",
    "AsyncClient": "client",
    "ModelRefusedError": "errors",
    "ServingError": "errors",
    "read_catalogue": "data.reading.articles",
    "read_log": "data.reading.load",
    "read_news": "data.reading.news",
    "Sessions": "data.sessions",
    "Vocabulary": "data.vocabulary",
    "InputError": "errors",
    "export_model": "export.saved_model",
    "SequenceEncoder": "layers.sequence_encoder",
    "GRU4Rec": "models.gru4rec.model",
    "RARE": "models.rare.model",
    "import_rare_checkpoint": "models.rare.original_checkpoint",
    "Recommender": "recommender",
    "to_tfrs_index": "models.gru4rec.tfrs_index",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tfseq' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tfseq.{_MODULES[name]}"), name)


# `keras.saving.load_model` finds only classes that have been imported.
if "keras" in sys.modules:
    __getattr__("GRU4Rec")
    __getattr__("RARE")
