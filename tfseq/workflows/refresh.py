"""Publishes a trained model again, without training: with new items, articles, reads or blocks, or as a rollback."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfseq.config import Config
from tfseq.data.news.merging import Newest
from tfseq.data.reading.id_lists import refuse_whole_rows
from tfseq.errors import InputError, ModelRefusedError
from tfseq.evaluation import gate
from tfseq.evaluation.news.top_lists import list_objections
from tfseq.export import blocking, saved_model, servability
from tfseq.export.labels import LABELLED
from tfseq.export.versions import (
    BLOCKING_FORMAT,
    clicked_count,
    find_model,
    offered_count,
    read_manifest,
    version_folder,
    versions,
    write_manifest,
)
from tfseq.models.base import Model
from tfseq.models.rare.model import RARE
from tfseq.support.atomic import copy_folder
from tfseq.workflows.store import privacy
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.lineage import Lineage
from tfseq.workflows.store.models import add_version, load_kept
from tfseq.workflows.store.record import catalogue_facts
from tfseq.workflows.tasks import news_intake, shop_intake, task_of
from tfseq.workflows.tasks.shop_intake import NewItems


@dataclasses.dataclass(frozen=True)
class Blocking:
    """A change to the block list."""

    whole: set[str] | None
    added: set[str]
    removed: set[str]

    def applied_to(self, blocked: set[str]) -> set[str]:
        start = blocked if self.whole is None else self.whole
        return (start | self.added) - self.removed


def refresh(config: Config, newest: Newest | NewItems | None, change: Blocking) -> tuple[int, dict[str, int]]:
    """From the live version. Returns the new version's number, and counts of what went in."""
    run = Run(config.output)
    counts: dict[str, int] = {}
    with _new_candidate(run) as candidate:
        live = find_model(run.folder)
        model = None
        if isinstance(newest, NewItems):
            model, counts = shop_intake.take_in(load_kept(config, live.name), newest, config)
            _check_catalogue(model, live, config)
        elif newest is not None:
            model = load_kept(config, live.name)
            counts = task_of(config).take_in(model, newest)
        _fill(candidate, config, live, model)

        before = blocking.read_block_list(run.block_list)
        if change.whole:
            _refuse_if_misread(change.whole, before - change.removed, candidate.final)
        blocked = change.applied_to(before)
        known = blocking.block(candidate.final, blocked)
        objections = servability.objections(candidate.final)
        if not config.gate.accept_events:
            objections += gate.shrink_objections(offered_count(candidate.final), offered_count(live))
        _raise_if_any(objections)
        # A model without counters is not meant to keep up with trending.
        if isinstance(model, RARE) and model.uses_counters and not config.gate.accept_events:
            _raise_if_any(list_objections(candidate.final, model.news, blocked))

        if blocked != before:
            # Older versions too, so that falling back to one brings no blocked item back.
            for folder in (run.serving, run.serving / LABELLED):
                for number in versions(folder):
                    blocking.block(version_folder(folder, number), blocked)
            blocking.write_block_list(run.block_list, blocked)
        if blocked or before:
            counts |= {"blocked_ids": len(blocked), "of_them_unknown": len(blocked) - known}
        lifted = before - blocked
        if lifted:
            counts["lifted_blocks"] = len(lifted)
        return _add_copy(candidate, config, live), counts


def roll_back(config: Config, wanted: int | None) -> tuple[int, int]:
    """Serves an earlier model with today's items, articles, reads and blocks.

    Args:
        wanted: a version that holds that model. Left out, it is the one that the live model replaced.

    Returns the new version's number, and that of the version which training pushed for this model.
    """
    run = Run(config.output)
    with _new_candidate(run) as candidate:
        lineage = Lineage.of(run.serving)
        earlier = run.served(lineage.rollback_target(wanted))
        live = find_model(run.folder)
        model = None
        # The files decide and not the config, whose task may have changed since.
        if all(privacy.holds_news(run.keras_file(version)) for version in (earlier.name, str(run.live()))):
            model = load_kept(config, earlier.name)
            news_intake.take_over(model, load_kept(config))
        elif "catalogue" in read_manifest(live) and run.keras_file(earlier.name).is_file():
            model = shop_intake.informed_of(
                load_kept(config, earlier.name), shop_intake.catalogue_in(load_kept(config))
            )
        _fill(candidate, config, earlier, model)
        blocking.block(candidate.final, blocking.read_block_list(run.block_list))
        objections = servability.objections(candidate.final)
        if wanted is None and not config.gate.accept_events:
            objections += gate.shrink_objections(clicked_count(candidate.final), clicked_count(live))
        _raise_if_any(objections)
        return _add_copy(candidate, config, earlier), lineage.origin(int(earlier.name))


def _check_catalogue(model: Model, live: Path, config: Config) -> None:
    catalogue = shop_intake.catalogue_in(model)
    if catalogue is not None and not config.gate.accept_events:
        _raise_if_any(gate.catalogue_objections(catalogue.facts(), catalogue_facts(read_manifest(live))))


def _refuse_if_misread(listed: set[str], blocked: set[str], model: Path) -> None:
    """Checks the ids that are `listed` to replace the `blocked` ones against those that the export `model` knows."""
    known = {item.decode() for item in blocking.known_ids(model)}
    refuse_whole_rows(listed, known)
    if blocked & known and listed.isdisjoint(known | blocked):
        raise InputError(
            f"the model knows none of the block list's {len(listed):,} ids, such as {min(listed)[:60]!r}, and it would "
            f"lift {len(blocked):,} blocks. Check the file and --block-column. To lift them, use --unblock."
        )


@contextlib.contextmanager
def _new_candidate(run: Run) -> Iterator[Candidate]:
    """An empty one. Nobody else publishes while it lasts."""
    with run.publishing(), tempfile.TemporaryDirectory(prefix=".candidate-", dir=run.folder) as folder:
        privacy.remove_reader_keys(run)
        yield Candidate(Path(folder))


def _fill(candidate: Candidate, config: Config, served: Path, changed: Model | None) -> None:
    """With a copy of the version `served`, or with its model after that has been `changed`."""
    run = Run(config.output)
    if run.kept(served.name).is_dir():
        copy_folder(run.kept(served.name), candidate.kept)
    else:
        candidate.kept.mkdir()
    if changed is not None:
        candidate.keras_file.unlink()
        changed.save(candidate.keras_file)
        saved_model.export_refreshed(changed, served, candidate.final)
        catalogue = shop_intake.catalogue_in(changed)
        if catalogue is not None:
            facts = {"catalogue": dataclasses.asdict(catalogue.facts()), "clicked_items": clicked_count(served)}
            write_manifest(candidate.final, read_manifest(candidate.final) | facts)
    elif read_manifest(served)["format_version"] >= BLOCKING_FORMAT:
        copy_folder(served, candidate.final)
    else:
        saved_model.export_refreshed(load_kept(config, served.name), served, candidate.final)


def _raise_if_any(objections: list[str]) -> None:
    if objections:
        raise ModelRefusedError(f"the new version was not pushed: {'; '.join(objections)}.")


def _add_copy(candidate: Candidate, config: Config, source: Path) -> int:
    number = int(source.name)
    origin = Lineage.of(source.parent).origin(number)
    return add_version(candidate, config, {"refreshed_from": number, "origin": origin})
