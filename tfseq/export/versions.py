"""Numbered versions in a serving folder, as TF Serving reads them. Nothing here imports TensorFlow."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfseq.errors import InputError

FORMAT_VERSION = 1
_MANIFEST = "assets.extra/tfseq.json"


def write_manifest(model: Path, facts: Mapping[str, Any]) -> None:
    (model / _MANIFEST).parent.mkdir(exist_ok=True)
    (model / _MANIFEST).write_text(json.dumps({"format_version": FORMAT_VERSION, **facts}, indent=2))


def read_manifest(model: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((model / _MANIFEST).read_text())
    except (OSError, ValueError) as error:
        raise InputError(f"{model}: this is not a whole model exported by tfseq ({error}).") from error
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{model}: a newer tfseq wrote this model. Upgrade tfseq to load it.")
    return manifest


def versions(serving: Path) -> list[int]:
    return sorted(int(path.name) for path in serving.glob("[0-9]*") if path.name.isdecimal())


def find_model(path: Path) -> Path:
    """The SavedModel at `path`, or the newest one in that serving folder or run folder."""
    if (path / "saved_model.pb").exists():
        return path
    for serving in (path / "serving", path):
        if numbers := versions(serving):
            return serving / str(numbers[-1])
    raise InputError(f"{path}: there is no SavedModel here. `tfseq train` or `tfseq pipeline` makes one.")
