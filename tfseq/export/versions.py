"""Numbered versions in a serving folder, as TF Serving reads them. Nothing here imports TensorFlow."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfseq.data.write import atomically
from tfseq.errors import InputError

FORMAT_VERSION = 2
MANIFEST = "assets.extra/tfseq.json"


def write_manifest(model: Path, facts: Mapping[str, Any]) -> None:
    # By renaming, because versions may share their files through hard links.
    with atomically(model / MANIFEST) as draft:
        draft.write_text(json.dumps({**facts, "format_version": FORMAT_VERSION}, indent=2))


def read_manifest(model: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((model / MANIFEST).read_text())
    except (OSError, ValueError) as error:
        raise InputError(f"{model}: this is not a whole model exported by tfseq ({error}).") from error
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{model}: a newer tfseq wrote this model. Upgrade tfseq to load it.")
    return manifest


def versions(serving: Path) -> list[int]:
    return sorted(int(path.name) for path in serving.glob("[0-9]*") if path.name.isdecimal())


def find_serving(path: Path) -> Path:
    """The folder of numbered versions at `path`, which may be a run folder."""
    for serving in (path / "serving", path):
        if versions(serving):
            return serving
    raise InputError(
        f"{path}: there is no SavedModel here in a numbered folder. `tfseq train` or `tfseq pipeline` makes one."
    )


def earlier_version(serving: Path, wanted: int | None) -> int:
    """The `wanted` version, or else the one before the live one. A restored version stands where its twin does."""
    *older, live = versions(find_serving(serving))
    origin = read_manifest(serving / str(live)).get("restores") or live
    choices = [number for number in older if (number < origin if wanted is None else number == wanted)]
    if not choices:
        raise InputError(f"{serving}: there is no such earlier version. Beside the live {live} it holds {older}.")
    return choices[-1]


def find_model(path: Path) -> Path:
    """The SavedModel at `path`, or the newest one in that serving folder or run folder."""
    if (path / "saved_model.pb").exists():
        return path
    serving = find_serving(path)
    return serving / str(versions(serving)[-1])
