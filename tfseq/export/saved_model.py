"""The SavedModel: its signatures, and the manifest that says what it is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401 (an export may hold its ops)

from tfseq.data.write import atomically
from tfseq.errors import InputError
from tfseq.export.versions import read_manifest, write_manifest
from tfseq.models.base import Model
from tfseq.ranking.ranker import Ranker


def export_model(model: Model, folder: str | Path, about: Mapping[str, Any] | None = None) -> None:
    """Writes `model` to a new `folder` for TF Serving. `about` goes into its manifest."""
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: this is not empty. Export to a new folder, such as the next version's.")
    ranker = model.ranker()
    signatures = ranker.serving_signatures()
    # Only the weights that scoring reads: no optimiser, sampler or lane state.
    used = (weight for signature in signatures.values() for weight in signature.get_concrete_function().variables)
    ranker.weights = list({weight.ref(): weight for weight in used}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomically(folder) as draft:
        tf.saved_model.save(ranker, str(draft), signatures, options)
        write_manifest(draft, dict(about or {}) | ranker.facts())


def load(folder: Path) -> Ranker:
    """The exported ranker. It has the same functions as a live one."""
    read_manifest(folder)
    return tf.saved_model.load(str(folder))
