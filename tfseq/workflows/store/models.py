"""Loads the Keras model of a version, and adds a version."""

from typing import Any

import keras

from tfseq.config import Config
from tfseq.errors import InputError
from tfseq.export.versions import read_manifest, versions, write_manifest
from tfseq.models.base import Model
from tfseq.models.registry import register_user_classes
from tfseq.support.atomic import atomically, copy_folder
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.prune import prune_versions


def load_kept(config: Config, version: str | None = None) -> Model:
    """Of this version, or of the one that is live by now: a refresh may have replaced the one that a run began with."""
    run = Run(config.output)
    file = run.keras_file(version or str(run.live()))
    if not file.is_file():
        raise InputError(f"{file}: the Keras model of this version is missing. Train again.")
    register_user_classes(config.model)
    return keras.saving.load_model(file)


def add_version(candidate: Candidate, config: Config, facts: dict[str, Any]) -> int:
    """For one who holds `run.publishing`. `facts` go into the manifest."""
    write_manifest(candidate.final, read_manifest(candidate.final) | facts)
    run = Run(config.output)
    version = max([0, *versions(run.serving), *versions(run.models)]) + 1
    # TF Serving loads a version as soon as it sees one, so that comes last, and in one rename.
    for source, folder in ((candidate.kept, run.models), (candidate.final, run.serving)):
        with atomically(folder / str(version)) as draft:
            copy_folder(source, draft)
    prune_versions(run, config.upkeep.keep_versions)
    return version
