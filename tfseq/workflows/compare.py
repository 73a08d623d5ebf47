"""Measures a run's newest version beside another version or run, on events that neither has learnt from."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tfseq.config import Config
from tfseq.data.log import HasSessions
from tfseq.data.sessions import Sessions
from tfseq.data.times import readable
from tfseq.errors import InputError
from tfseq.evaluation.comparison import Comparison
from tfseq.evaluation.figures import OTHER, Evaluation
from tfseq.evaluation.protocols import measure
from tfseq.evaluation.targets import judged_targets
from tfseq.export import saved_model
from tfseq.export.versions import read_manifest
from tfseq.recipes import MODEL_SETTINGS
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.steps.review import MAX_VALIDATION_READS
from tfseq.workflows.store.layout import Run


class _Entrant(NamedTuple):
    export: Path
    name: str
    learnt_until: int | None = None  # if given, only later events are new to it
    caution: str | None = None


def compare_versions(
    config: Config, prepared: Prepared, served: Path, other: Path, cutoff: int | None
) -> tuple[Evaluation, Comparison]:
    """On the test events, or without any on the validation slice.

    Args:
        served: the config's newest SavedModel.
        other: the SavedModel that it is compared with.
    """
    _check_same_task(config, other)
    unseen = prepared.split.validation if prepared.test is None else prepared.test
    entrant_of = _for_the_slice if prepared.test is None else _for_the_test
    entrants = {"model": entrant_of(served, prepared), OTHER: entrant_of(other, prepared)}
    for entrant in entrants.values():
        unseen = _new_to(entrant, unseen, config.gate.goal)

    rankers = {key: saved_model.load(entrant.export) for key, entrant in entrants.items()}
    max_reads = MAX_VALIDATION_READS if prepared.test is None else None
    ranks = measure(rankers, unseen, cutoff, max_reads, goal=config.gate.goal)
    names = {key: entrant.name for key, entrant in entrants.items()}
    cautions = [entrant.caution for entrant in entrants.values() if entrant.caution]
    return ranks.evaluation(), replace(Comparison.of(ranks), names=names, cautions=cautions)


def _check_same_task(config: Config, other: Path) -> None:
    kind = read_manifest(other).get("config", {}).get("model", {}).get("type", config.model.type)
    if kind in MODEL_SETTINGS and MODEL_SETTINGS[kind].reads_news != config.model.reads_news:
        raise InputError(f"{other}: a {kind} model is judged otherwise than a {config.model.type} one. Name another.")


def _for_the_slice(served: Path, prepared: Prepared) -> _Entrant:
    """The served model if it is older than the slice, and otherwise its judged twin."""
    manifest = read_manifest(served)
    if "learnt" not in manifest:
        return _of_unknown_past(served)
    if _is_older(manifest, prepared.split.validation):
        return _Entrant(served, str(served))
    twin = Run(served.parent.parent).judged(served.name)
    name = f"{served}, before it learnt from its validation slice"
    if twin.is_dir() and manifest["data_digest"] == prepared.split.digest():
        return _Entrant(twin, name)
    if twin.is_dir() and manifest.get("judged_until") is not None:
        return _Entrant(twin, name, manifest["judged_until"])
    return _Entrant(served, str(served), manifest["learnt"]["last_time"])


def _for_the_test(served: Path, prepared: Prepared) -> _Entrant:
    assert prepared.test is not None
    manifest = read_manifest(served)
    if "learnt" not in manifest:
        return _of_unknown_past(served)
    # The config's log has been cleared of the test events.
    if manifest["learnt"]["digest"] == prepared.plan.learnt.digest or _is_older(manifest, prepared.test):
        return _Entrant(served, str(served))
    if manifest["config"]["data"].get("test_events") is None and prepared.test.as_sessions().has_clock:
        return _Entrant(served, str(served), manifest["learnt"]["last_time"])
    caution = f"{served} has learnt from another log than this config's. If that holds the test events, it is flattered"
    return _Entrant(served, str(served), caution=caution)


def _of_unknown_past(served: Path) -> _Entrant:
    caution = f"{served} does not record what it has learnt from. If these events are among that, it is flattered"
    return _Entrant(served, str(served), caution=caution)


def _is_older(manifest: dict[str, Any], unseen: HasSessions) -> bool:
    """Whether all that the served model has learnt from comes before every target."""
    sessions = unseen.as_sessions()
    if sessions.times is None or not sessions.has_clock:
        return False
    return manifest["learnt"]["last_time"] < sessions.times[sessions.target_events()].min()


def _new_to(entrant: _Entrant, unseen: HasSessions, goal: str | None) -> HasSessions:
    """`unseen` without the targets that the entrant may have learnt from. News is taken whole, or not at all."""
    until = entrant.learnt_until
    if until is None:
        return unseen
    sessions = unseen.as_sessions()
    if sessions.times is None or not sessions.has_clock:
        raise InputError(
            f"{entrant.export}: it may have learnt from the events that would be compared, and the log has no clock "
            "to tell by. Train both on one log with one split, or set data.test_events."
        )
    later = sessions.with_targets_after(until)
    if later.target_count == sessions.target_count:
        return unseen
    if isinstance(unseen, Sessions) and len(judged_targets(later, goal)):
        return later
    raise InputError(
        f"{entrant.export}: it has learnt from events up to {readable(until)}, and so from those that would be "
        "compared. Set data.test_events to later ones."
    )
