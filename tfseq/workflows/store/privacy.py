"""Keeps a run folder free of readers' keys, and of the histories of readers who have left the log. No TensorFlow.

Each function is for one who holds `run.publishing`.
"""

import shutil
import tempfile
import zipfile
from pathlib import Path

from pyarrow import parquet

from tfseq.data.log import Log
from tfseq.data.news import News
from tfseq.data.news.merging import removed_readers, without_readers
from tfseq.data.news.storage import READS_FILE, load_news, save_news
from tfseq.data.sessions import Sessions
from tfseq.export.versions import versions
from tfseq.support.atomic import atomically
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.layout import Run

# Where a `.keras` archive keeps what its model's `save_assets` wrote.
_ASSETS = "assets"
_PIPELINE_HISTORIES = (
    "ExampleGen/examples/*/Split-*/sessions-*.gz",
    "StatisticsGen/statistics/*/Split-*/FeatureStats.pb",
    "Transform/transformed_examples/*/Split-*/transformed_examples-*.gz",
    "Trainer/model/*/kept/model.keras",
    "Trainer/model/*/record.json",
)


def remove_reader_keys(run: Run) -> None:
    """Migrates a folder whose files hold a hash of each reader's or session's id."""
    if run.set_aside_events.exists():
        set_aside.write_spans(run, set_aside.read_spans(run))
    keyed = [file for file in _news_models(run) if _has_reader_keys(file)]
    if keyed:
        # First, because only the models show that this is still to be done.
        remove_pipeline_histories(run)
    for file in keyed:
        _store_news(stored_news(file), file)


def forget_removed_readers(run: Run, log: Log) -> bool:
    """Takes the readers that `log` has lost out of every kept model. Returns whether there were any."""
    removed: list[Sessions] = []
    for file in _news_models(run):
        news = stored_news(file)
        is_removed = removed_readers(news, log, removed)
        if is_removed.any():
            removed.append(news.reads.take(is_removed))
            _store_news(without_readers(news, is_removed), file)
    return bool(removed)


def remove_pipeline_histories(run: Run) -> None:
    """The artefacts of earlier pipeline runs that hold anyone's clicks."""
    for pattern in _PIPELINE_HISTORIES:
        for file in run.pipeline.glob(pattern):
            file.unlink()


def stored_news(keras_file: Path) -> News:
    """The articles and reads of a stored news model."""
    with zipfile.ZipFile(keras_file) as archive, tempfile.TemporaryDirectory(prefix="tfseq-") as scratch:
        archive.extractall(scratch, [name for name in archive.namelist() if name.startswith(f"{_ASSETS}/")])
        return load_news(Path(scratch, _ASSETS))


def holds_news(keras_file: Path) -> bool:
    """Whether this stored model has readers' histories in it. False for a missing file, or one that is no archive."""
    if not zipfile.is_zipfile(keras_file):
        return False
    with zipfile.ZipFile(keras_file) as archive:
        return f"{_ASSETS}/{READS_FILE}" in archive.namelist()


def _news_models(run: Run) -> list[Path]:
    """The newest first."""
    files = [*run.checkpoints.glob("*/kept/model.keras"), *map(run.keras_file, reversed(versions(run.models)))]
    return [file for file in files if holds_news(file)]


def _has_reader_keys(keras_file: Path) -> bool:
    with zipfile.ZipFile(keras_file) as archive, archive.open(f"{_ASSETS}/{READS_FILE}") as reads:
        first_rows = next(parquet.ParquetFile(reads).iter_batches(batch_size=1, columns=["reader"]))
    # Without keys, the readers are counted from 0.
    return first_rows["reader"][0].as_py() != 0


def _store_news(news: News, keras_file: Path) -> None:
    """Writes the archive again, with these articles and reads."""
    with atomically(keras_file) as draft:
        assets = draft.with_name(_ASSETS)
        assets.mkdir()
        save_news(news, assets)
        written = {f"{_ASSETS}/{file.name}": file for file in assets.iterdir()}
        with zipfile.ZipFile(keras_file) as old, zipfile.ZipFile(draft, "w") as new:
            for name in old.namelist():
                source = written[name].open("rb") if name in written else old.open(name)
                with source, new.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target)
