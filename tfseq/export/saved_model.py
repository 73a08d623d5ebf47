"""The SavedModel: its signatures, and the manifest that says what it is."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401 (an export may hold its ops)

from tfseq.errors import InputError
from tfseq.export.graph_runner import VARIABLES, read_variables
from tfseq.export.versions import FORMAT_VERSION, read_manifest, write_manifest
from tfseq.export.warm_up import write_warm_up
from tfseq.models.base import Model
from tfseq.ranking.ranker import Ranker
from tfseq.support.atomic import atomically


def export_model(model: Model, folder: str | Path, about: Mapping[str, Any] | None = None) -> None:
    """Writes `model` to a new `folder` for TF Serving. `about` goes into its manifest."""
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: this is not empty. Export to a new folder, such as the next version's.")
    export_ranker(model.ranker(), folder, about or {})


def export_ranker(ranker: Ranker, folder: Path, about: Mapping[str, Any]) -> None:
    signatures = ranker.serving_signatures()
    # Only the weights that scoring reads: no optimiser, sampler or lane state.
    used = (weight for signature in signatures.values() for weight in signature.get_concrete_function().variables)
    own = {variable.ref() for variable in ranker.variables}
    ranker.weights = list({weight.ref(): weight for weight in used if weight.ref() not in own}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomically(folder) as draft:
        tf.saved_model.save(ranker, str(draft), signatures, options)
        write_warm_up(draft, ranker)
        write_manifest(draft, dict(about) | ranker.facts() | {"format_version": FORMAT_VERSION})


def export_refreshed(model: Model, served: Path, folder: Path) -> None:
    """As `export_model`, for a model that has the weights of the export `served`. Its graph is not traced again."""
    manifest = read_manifest(served)
    if manifest["format_version"] != FORMAT_VERSION:
        export_model(model, folder, manifest)
        return
    ranker = model.ranker()
    tensors = dict(read_variables(served, leaving_out=(state := ranker.state()))) | state
    with atomically(folder) as draft:
        shutil.copytree(served, draft, ignore=shutil.ignore_patterns("variables.*", "fingerprint.pb"))
        names, values = list(tensors), list(tensors.values())
        tf.raw_ops.SaveV2(
            prefix=str(draft / VARIABLES), tensor_names=names, shape_and_slices=[""] * len(names), tensors=values
        )
        write_manifest(draft, manifest | ranker.facts())


def load(folder: Path) -> Ranker:
    """The exported ranker. It has the same functions as a live one."""
    manifest = read_manifest(folder)
    ranker = tf.saved_model.load(str(folder))
    ranker.max_history = manifest["max_history"]
    return ranker
