"""Numbered versions in a serving folder, as TF Serving reads them. Nothing here imports TensorFlow."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfseq.errors import InputError
from tfseq.support.atomic import atomically

FORMAT_VERSION = 4
# The first format whose graph obeys a block list.
BLOCKING_FORMAT = 2
BLOCKED_ASSET = "assets/blocked.txt"
MANIFEST = "assets.extra/tfseq.json"


def write_manifest(model: Path, facts: Mapping[str, Any]) -> None:
    """Stores `facts` in the export `model`. Facts that were read from a manifest keep its format version."""
    # By renaming, because versions may share their files through hard links.
    with atomically(model / MANIFEST) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **facts}, indent=2))


def read_manifest(model: Path) -> dict[str, Any]:
    """The facts of the export `model`. Raises `InputError` if it has none, or if a newer tfseq wrote them."""
    try:
        manifest = json.loads((model / MANIFEST).read_text())
    except (OSError, ValueError) as error:
        raise InputError(f"{model}: this is not a whole model exported by tfseq ({error}).") from error
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{model}: a newer tfseq wrote this model. Upgrade tfseq to load it.")
    return manifest


def _version_folders(serving: Path) -> dict[int, Path]:
    return {int(path.name): path for path in sorted(serving.glob("[0-9]*")) if path.name.isdecimal()}


def versions(serving: Path) -> list[int]:
    """The numbers of the version folders in `serving`, oldest first."""
    return sorted(_version_folders(serving))


def version_folder(serving: Path, number: int) -> Path:
    """Where that version is, or would be. As for TF Serving, a folder's name may start with zeros."""
    return _version_folders(serving).get(number, serving / str(number))


def find_serving(path: Path) -> Path:
    """The folder of numbered versions at `path`, which may be a run folder."""
    for serving in (path / "serving", path):
        if versions(serving):
            return serving
    raise InputError(
        f"{path}: there is no SavedModel here in a numbered folder. `tfseq train` or `tfseq pipeline` makes one."
    )


def shelf_size_of(model: Path) -> int:
    """How many items an export recommends from when a caller names none, blocked ones included."""
    manifest = read_manifest(model)
    return manifest.get("default_candidates", manifest["items"])


def clicked_count(model: Path) -> int:
    """As `shelf_size_of`, without the items that only a shop's catalogue has."""
    return read_manifest(model).get("clicked_items", shelf_size_of(model))


def offered_count(model: Path) -> int:
    """As `shelf_size_of`, without the blocked items."""
    shelf_size = shelf_size_of(model)
    blocked_file = model / BLOCKED_ASSET
    blocked = map(int, blocked_file.read_text().split()) if blocked_file.exists() else ()
    return shelf_size - sum(0 <= index < shelf_size for index in blocked)


def find_model(path: Path) -> Path:
    """The SavedModel at `path`, or the newest one in that serving folder or run folder."""
    if (path / "saved_model.pb").exists():
        return path
    serving = find_serving(path)
    return version_folder(serving, versions(serving)[-1])
