"""Publishes the newest version again with new articles and recent reads, without training."""

import os
import shutil
import tempfile
from pathlib import Path

import keras

from tfseq.config import Config
from tfseq.data.articles import Articles
from tfseq.data.log import Log
from tfseq.errors import InputError, ModelRefusedError
from tfseq.evaluation import gate
from tfseq.export import saved_model
from tfseq.export.versions import read_manifest
from tfseq.models import registry  # noqa: F401 (Keras loads only classes that have been imported)
from tfseq.workflows import release
from tfseq.workflows.layout import Candidate, Run
from tfseq.workflows.prepare import news_settings


def refresh(config: Config, served: Path, articles: Articles | None, log: Log | None) -> tuple[int, dict[str, int]]:
    """Returns the new version's number, and counts of what went in."""
    run = Run(config.output)
    if not run.keras_file(served.name).is_file():
        raise InputError(
            f"{run.keras_file(served.name)}: this is missing, so there is nothing to refresh. Train again."
        )
    model = keras.saving.load_model(run.keras_file(served.name))
    counts = model.refresh(articles, log, news_settings(config))
    with tempfile.TemporaryDirectory(prefix=".candidate-", dir=run.folder) as folder:
        candidate = Candidate(Path(folder))
        saved_model.export_model(model, candidate.final, read_manifest(served) | {"refreshed_from": int(served.name)})
        if objections := gate.export_objections(saved_model.load(candidate.final)):
            raise ModelRefusedError(f"the refreshed model was not pushed: {'; '.join(objections)}.")
        shutil.copytree(run.judged(served.name), candidate.judged, copy_function=os.link)
        model.save(candidate.keras_file)
        return release.publish(candidate, run), counts
