"""Publishes a version again, with any new articles, recent reads or another block list, without training."""

import dataclasses
import tempfile
from pathlib import Path

from tfseq.config import Config
from tfseq.data.news import Newest
from tfseq.data.write import copy_folder
from tfseq.errors import ModelRefusedError
from tfseq.export import blocking, saved_model, servability
from tfseq.export.versions import FORMAT_VERSION, find_model, read_manifest, versions
from tfseq.workflows import release
from tfseq.workflows.inputs import news_settings
from tfseq.workflows.layout import Candidate, Run


@dataclasses.dataclass(frozen=True)
class Blocking:
    """A change to the block list."""

    whole: set[str] | None
    added: set[str]
    removed: set[str]


def refresh(
    config: Config, newest: Newest | None, change: Blocking, earlier: int | None = None
) -> tuple[int, dict[str, int]]:
    """From the newest version, or an `earlier` one. Returns the new version's number, and counts of what went in."""
    run = Run(config.output)
    with run.publishing(), tempfile.TemporaryDirectory(prefix=".candidate-", dir=run.folder) as folder:
        served, candidate = run.serving / str(earlier) if earlier else find_model(run.folder), Candidate(Path(folder))
        counts = _fill(candidate, config, served, newest)
        before = blocking.read_block_list(run.block_list)
        blocked = ((before if change.whole is None else change.whole) | change.added) - change.removed
        known = blocking.block(candidate.final, blocked)
        if objections := servability.objections(candidate.final):
            raise ModelRefusedError(f"the refreshed model was not pushed: {'; '.join(objections)}.")
        if blocked != before:
            # Older versions too, so that falling back to one brings no blocked item back.
            for older in (run.serving / str(number) for number in versions(run.serving)):
                blocking.block(older, blocked)
            blocking.write_block_list(run.block_list, blocked)
        if blocked or before:
            counts |= {"blocked_ids": len(blocked), "of_them_unknown": len(blocked) - known}
        restores = earlier and (read_manifest(served).get("restores") or earlier)
        facts = {"refreshed_from": int(served.name), "restores": restores}
        return release.add_version(candidate, config, facts), counts


def _fill(candidate: Candidate, config: Config, served: Path, newest: Newest | None) -> dict[str, int]:
    run = Run(config.output)
    if run.kept(served.name).is_dir():
        copy_folder(run.kept(served.name), candidate.kept)
    else:
        candidate.kept.mkdir()
    if newest is None and read_manifest(served)["format_version"] == FORMAT_VERSION:
        copy_folder(served, candidate.final)
        return {}
    model = release.load_kept(run, served.name)
    counts = {}
    if newest is not None:
        counts = model.refresh(newest, news_settings(config))
        candidate.keras_file.unlink()
        model.save(candidate.keras_file)
    saved_model.export_refreshed(model, served, candidate.final)
    return counts
