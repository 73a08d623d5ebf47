"""Removes old versions and artefacts, and what killed runs left. It removes only what tfseq wrote."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfseq.export.versions import MANIFEST, versions
from tfseq.support.atomic import atomically, remove_at_once
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.lineage import Lineage

_KEPT_PIPELINE_RUNS = 2
# Frequent refreshes must not push out every earlier model, or the record of one that was rolled back.
_KEPT_TRAINED = 2
# Globs for the random end of a name that `tempfile` makes, and for a training key.
_SCRATCH_SUFFIX = "[a-z0-9_]" * 8
_TRAINING_KEY = "[0-9a-f]" * 16
_OWN_FILE = re.compile(
    r"model\.keras|(judged/)?(saved_model\.pb|fingerprint\.pb|variables/variables\.(index|data-\d+-of-\d+)"
    r"|assets/blocked\.txt|assets\.extra/(tfseq\.json|tf_serving_warmup_requests))"
)


def _files(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()}


def _kept_versions(run: Run, keep: int) -> set[int]:
    served = versions(run.serving)
    lineage = Lineage.of(run.serving)
    trained = [number for number in lineage.manifests if lineage.origin(number) == number]
    kept = {*served[-keep:], *trained[-_KEPT_TRAINED:]}
    rollback_target = lineage.predecessor(max(served, default=0))
    if rollback_target and lineage.origin(rollback_target) not in map(lineage.origin, kept):
        kept.add(rollback_target)
    return kept


def prune_versions(run: Run, keep: int) -> None:
    """Removes old versions. One that holds any file that tfseq did not write stays whole.

    Args:
        run: the caller holds its `publishing` lock.
        keep: how many of the newest versions stay. So do the last trained ones, and the target of a rollback.
    """
    served = versions(run.serving)
    for number in sorted({*served, *versions(run.models)} - _kept_versions(run, keep)):
        folders = [folder for folder in (run.served(number), run.kept(number)) if folder.exists()]
        is_own = all(
            folder.is_dir() and not folder.is_symlink() and all(map(_OWN_FILE.fullmatch, _files(folder)))
            for folder in folders
        )
        # Without our manifest, it is someone else's model.
        is_own &= number not in served or (folders[0] / MANIFEST).is_file()
        # A number above the live one's was moved out by hand, and may be moved back.
        if is_own and number < max(served, default=0):
            for folder in folders:
                remove_at_once(folder)


def remove_leftovers(run: Run) -> None:
    """For one who holds `run.running`: the scratch folders of commands that were killed."""
    with run.publishing():
        for prefix in (
            ".candidate",
            ".incoming",
            "serving/.incoming",
            "models/.incoming",
            "checkpoints/*/**/.incoming",
        ):
            for folder in list(run.folder.glob(f"{prefix}-{_SCRATCH_SUFFIX}")):
                shutil.rmtree(folder, ignore_errors=True)


def remove_checkpoints(run: Run, but: str | None = None) -> None:
    """Removes every candidate under `run.checkpoints`, except the one whose training key is `but`."""
    for folder in run.checkpoints.glob(_TRAINING_KEY):
        if folder.name != but:
            # First, so that no part of a candidate is ever taken for a whole one.
            for file in (Candidate(folder).record_file, Candidate(folder).checkpoint_file):
                file.unlink(missing_ok=True)
            shutil.rmtree(folder)
    with contextlib.suppress(OSError):
        run.checkpoints.rmdir()


@contextlib.contextmanager
def pruning_artefacts(run: Run) -> Iterator[None]:
    """Around a pipeline run. It lists the files that the run wrote, and removes those of older lists."""
    lists = run.pipeline / "written"
    before = _files(run.pipeline)
    try:
        yield
    finally:
        written = sorted(name for name in _files(run.pipeline) - before if "/" in name)
        older = sorted(
            (file for file in lists.glob("*.json") if file.stem.isdecimal()), key=lambda file: int(file.stem)
        )
        number = int(older[-1].stem) + 1 if older else 1
        with atomically(lists / f"{number}.json") as draft:
            draft.write_text(json.dumps({"format_version": 1, "files": written}))
        for file in older[: 1 - _KEPT_PIPELINE_RUNS]:
            for name in json.loads(file.read_text())["files"]:
                (run.pipeline / name).unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (run.pipeline / parent).rmdir()
            file.unlink()
