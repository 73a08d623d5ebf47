"""The SavedModel: its signatures, and the manifest that says what it is."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import tensorflow as tf
import tensorflow_text  # noqa: F401 (an export may hold its ops)

from tfseq.errors import InputError
from tfseq.export.graph_runner import VARIABLES, read_variables
from tfseq.export.versions import FORMAT_VERSION, read_manifest, write_manifest
from tfseq.export.warm_up import write_warm_up
from tfseq.ranking.ranker import Ranker
from tfseq.support.atomic import atomically

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


class Exportable(Protocol):
    """Any of tfseq's models."""

    def ranker(self) -> Ranker:
        """The scorer for the weights as they are now."""


def export_model(model: Exportable, folder: str | Path, about: Mapping[str, Any] | None = None) -> None:
    """Writes `model` to a new `folder` for TF Serving. `about` goes into its manifest."""
    folder = Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: this is not empty. Export to a new folder, such as the next version's.")
    export_ranker(model.ranker(), folder, about or {})


def export_ranker(ranker: Ranker, folder: Path, about: Mapping[str, Any]) -> None:
    """As `export_model`, for a scorer that is already made."""
    signatures = ranker.serving_signatures()
    # Only the weights that scoring reads: no optimiser, sampler or lane state.
    used = [weight for signature in signatures.values() for weight in signature.get_concrete_function().variables]
    own = {variable.ref() for variable in ranker.variables}
    ranker.weights = list({weight.ref(): weight for weight in used if weight.ref() not in own}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with atomically(folder) as draft:
        tf.saved_model.save(ranker, str(draft), signatures, options)
        write_warm_up(draft, ranker)
        write_manifest(draft, dict(about) | ranker.facts() | {"format_version": FORMAT_VERSION})


def export_refreshed(model: Exportable, served: Path, folder: Path) -> None:
    """As `export_model`, for a model that has the weights of the export `served`.

    If that graph holds no size, it is not traced again: new variables are written beside it.
    """
    manifest = read_manifest(served)
    ranker = model.ranker()
    if manifest["format_version"] != FORMAT_VERSION or not ranker.holds_no_size:
        export_ranker(ranker, folder, manifest)
        return
    own = _checkpoint_of(ranker)
    tensors = dict(read_variables(served, leaving_out=own)) | own
    with atomically(folder) as draft:
        shutil.copytree(served, draft, ignore=shutil.ignore_patterns("variables.*", "fingerprint.pb"))
        tf.raw_ops.SaveV2(
            prefix=str(draft / VARIABLES),
            tensor_names=list(tensors),
            shape_and_slices=[""] * len(tensors),
            tensors=list(tensors.values()),
        )
        write_manifest(draft, manifest | ranker.facts())


def _checkpoint_of(ranker: Ranker) -> dict[str, Any]:
    """All that `ranker` holds beside the model's weights, under the keys that an export gives them."""
    with tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        tf.train.Checkpoint(root=ranker).write(str(Path(scratch, VARIABLES)))
        return dict(read_variables(Path(scratch), leaving_out=[_OBJECT_GRAPH_KEY]))


def load(folder: Path) -> Ranker:
    """The exported ranker. It has the same functions as a live one."""
    manifest = read_manifest(folder)
    ranker = tf.saved_model.load(str(folder))
    ranker.max_history = manifest["max_history"]
    return ranker
