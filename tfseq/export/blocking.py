"""The run's block list, and how a version comes to obey it."""

import json
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfseq.data.reading.ids import WHOLE_FLOAT
from tfseq.errors import InputError
from tfseq.export.graph_runner import VARIABLES
from tfseq.export.versions import BLOCKED_ASSET
from tfseq.ranking.filter import BLOCKED_FILE
from tfseq.support.atomic import atomically

_FORMAT_VERSION = 1


def read_block_list(file: Path) -> set[str]:
    """The blocked raw ids. A missing file blocks none."""
    try:
        return set(json.loads(file.read_bytes())["blocked"]) if file.exists() else set()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file}: the block list cannot be read ({error}). Mend or remove it.") from error


def write_block_list(file: Path, ids: Collection[str]) -> None:
    """Replaces the whole list with these raw ids. Exports obey it only after `block`."""
    with atomically(file) as draft:
        draft.write_text(json.dumps({"format_version": _FORMAT_VERSION, "blocked": sorted(ids)}, indent=2))


def known_ids(model: Path) -> np.ndarray:
    """[items] the ids of an export, as bytes."""
    return tf.train.load_variable(str(model / VARIABLES), "ids/.ATTRIBUTES/VARIABLE_VALUE")


def block(model: Path, ids: Collection[str]) -> int:
    """Makes these the blocked ids of the export `model` from its next load on. Returns how many it knows."""
    # A block list cannot show whether `101.0` is a name or the number 101, so it stands for both.
    blocked = {spelling.encode() for item in ids for spelling in (item, re.sub(WHOLE_FLOAT, r"\1", item))}
    indices = []
    if blocked:
        indices = [index for index, item in enumerate(known_ids(model)) if item in blocked]
    with atomically(model / BLOCKED_ASSET) as draft:
        draft.write_text(BLOCKED_FILE.read_text() + "".join(f"{index}\n" for index in indices))
    return len(indices)
