"""A stable and a canary version, in a folder of their own that a server follows. Nothing here imports TensorFlow.

The folder holds the labelled versions and a model config for TF Serving. A server loads every version there, and
moves a label only once its new version answers. Its versions are linked copies, so pruning the run leaves them.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from tfseq.errors import InputError
from tfseq.export.versions import read_manifest, version_folder, versions
from tfseq.support.atomic import atomically, copy_folder, remove_at_once

STABLE = "stable"
CANARY = "canary"
LABELLED = "labelled"  # the folder's name, inside a serving folder
MODEL_CONFIG = "models.config"
# Where Compose and Kubernetes mount a serving folder.
MOUNT = Path("/models/tfseq")
# Of a folder without labels. The one before the newest still answers the callers that have pinned it, and lets a
# server start although the newest is broken.
LOADED_VERSIONS = 2

_LABEL = re.compile(r'version_labels \{ key: "(\w+)" value: (\d+) \}')


def model_config(name: str, folder: Path, labels: Mapping[str, int]) -> str:
    """The text that has TF Serving serve `folder` as the model `name`.

    Args:
        name: the model's name in requests.
        folder: the numbered versions, at the path where the server sees them.
        labels: the version of each label. With any, all versions are loaded; without, only the newest few.
    """
    policy = "all {}" if labels else f"latest {{ num_versions: {LOADED_VERSIONS} }}"
    settings = [
        f"name: {_quoted(name)}",
        f"base_path: {_quoted(str(folder))}",
        'model_platform: "tensorflow"',
        f"model_version_policy {{ {policy} }}",
        *(f'version_labels {{ key: "{label}" value: {version} }}' for label, version in labels.items()),
    ]
    body = "".join(f"    {setting}\n" for setting in settings)
    return f"model_config_list {{\n  config {{\n{body}  }}\n}}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def read_labels(folder: Path) -> dict[str, int]:
    """The version of each label. A folder that `move_label` did not write has none."""
    file = folder / MODEL_CONFIG
    if not file.exists():
        return {}
    return {label: int(version) for label, version in _LABEL.findall(file.read_text(errors="replace"))}


def move_label(serving: Path, label: str, version: int | None) -> dict[str, int]:
    """Gives `label` to a version of `serving`, and returns all the labels. The first call gives it both of them.

    Args:
        serving: the folder of numbered versions.
        label: `STABLE` or `CANARY`.
        version: left out, the canary becomes the newest version, and the stable one becomes the canary's.
    """
    folder = serving / LABELLED
    before = read_labels(folder)
    if version is None:
        version = before[CANARY] if label == STABLE and CANARY in before else versions(serving)[-1]
    if version not in versions(folder):
        _add_version(serving, version)
    after = {STABLE: version, CANARY: version} | before | {label: version}
    if after == before:
        return after
    with atomically(folder / MODEL_CONFIG) as draft:
        draft.write_text(model_config(MOUNT.name, MOUNT / LABELLED, after))
    # The label's last version stays until the next move, because it answers until the new one is loaded.
    for unused in set(versions(folder)) - {*before.values(), *after.values()}:
        remove_at_once(folder / str(unused))
    return after


def _add_version(serving: Path, version: int) -> None:
    if version not in versions(serving):
        raise InputError(f"{serving}: there is no version {version}. It holds {versions(serving)}.")
    source = version_folder(serving, version)
    read_manifest(source)
    with atomically(serving / LABELLED / str(version)) as draft:
        copy_folder(source, draft)
