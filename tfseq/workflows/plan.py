"""Decides what a run does, from what the live version has learnt and what the log holds now. No TensorFlow."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from tfseq.config import Config, DataSettings
from tfseq.data.log import Log
from tfseq.export.versions import read_manifest
from tfseq.workflows import drift
from tfseq.workflows.layout import Run

# Fewer can judge nothing, and wait for the next run.
_LEAST_NEW_TARGETS = 200
_NO_BEARING = {"events", "test_events", "articles", "vectors", "engine"}
_MAX_GROWTH = 1.5
_MAX_RISE_IN_REPEATS = 0.25


@dataclass(frozen=True)
class Learnt:
    """What a version's manifest records of its log. Times are in microseconds."""

    digest: str
    events: int
    first_time: int
    last_time: int
    new_after: int | None = None  # if set, the validation slice was cut from the events after this time
    is_warm: bool = False


@dataclass(frozen=True)
class Plan:
    """`kind` says what the run has to go on.

    first: no live version. new: events after the live version's last. changed: other settings, or other events
    with no later one to judge by. unchanged: nothing.
    """

    kind: Literal["first", "new", "changed", "unchanged"]
    learnt: Learnt
    live: int | None = None
    recorded: tuple[float, int] | None = None  # the live version's validation MRR, and over how many predictions
    suspicions: list[str] = field(default_factory=list)  # that the log raises without any model
    fresh_targets: int = 0  # how many of the newest training targets the live version has not seen
    keeps_absent_items: bool = True  # those of the live version that the log does not hold
    profile: drift.Profile = field(default_factory=dict)
    anomalies: list[str] = field(default_factory=list)
    unreported: str | None = None  # the training key of a live version whose run was killed before its report


def plan_for(config: Config, log: Log, live: int | None) -> Plan:
    learnt = Learnt(log.digest(), len(log.times), int(log.times.min()), int(log.times.max()))
    profile = drift.profile_of(log, config.model.reads_news)
    if live is None:
        return Plan("first", learnt, profile=profile)
    run = Run(config.output)
    manifest = read_manifest(run.serving / str(live))
    plan = replace(_against_live(config, log, learnt, live, manifest), profile=profile)
    if plan.kind == "unchanged":
        key = manifest.get("training_key")
        return replace(plan, unreported=key if key and run.candidate(key).record_file.exists() else None)
    if "profile" not in manifest:
        return plan
    events = log.where(log.times > plan.learnt.new_after, "too_few_to_judge") if plan.kind == "new" else log
    return replace(plan, anomalies=drift.anomalies(manifest["profile"], events, config.model.reads_news))


def _against_live(config: Config, log: Log, learnt: Learnt, live: int, manifest: dict[str, Any]) -> Plan:
    settings, old_settings = _settings(config.model_dump(mode="json")), _settings(manifest.get("config", {}))
    is_same_model = settings["training"] == old_settings["training"]
    # A figure means nothing for other data, or under another protocol.
    is_comparable = settings["task"] == old_settings["task"]
    figure = manifest.get("validation") if is_comparable and not config.gate.accept_events else None
    plan = Plan("changed", learnt, live, figure and (figure["figures"]["model"]["mrr"], figure["predictions"]))
    if "learnt" not in manifest or not is_comparable:
        return plan

    old = Learnt(**manifest["learnt"])
    has_global_time = log.summary.time_kind != "order within a session"
    is_new = (log.times > old.last_time) & has_global_time
    is_split_by_time = config.data.protocol != "paper" and config.model.usual_protocol != "paper"
    is_split_by_time &= log.summary.time_kind == "clock" or not config.model.reads_news
    has_enough = (is_new & (log.all_sessions.positions > 0)).sum() >= _LEAST_NEW_TARGETS
    if has_enough and is_split_by_time:
        is_warm = config.upkeep.warm_start and is_same_model and not config.gate.accept_events
        learnt = replace(
            learnt, new_after=old.last_time, is_warm=is_warm and Run(config.output).keras_file(live).is_file()
        )
        return replace(plan, kind="new", learnt=learnt, suspicions=_repeat_suspicions(log, is_new))
    if settings == old_settings and not has_enough:
        if log.where(~is_new).digest() == old.digest:
            return replace(plan, kind="unchanged", learnt=old)
        # Old files have been removed, which teaches nothing.
        if has_global_time and learnt.first_time > old.first_time and learnt.last_time >= old.last_time:
            return replace(plan, kind="unchanged")
    if learnt.digest == old.digest and is_split_by_time:
        # The slice that the recorded figure is of.
        return replace(plan, learnt=replace(learnt, new_after=old.new_after))
    return replace(plan, suspicions=_size_suspicions(learnt, old, int((~is_new).sum())) if has_global_time else [])


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    """Those that bear on the model or its verdict. Paths do not: a run folder may move."""
    model = config.get("model", {})
    # A setting that is newer than the manifest has its default.
    data = DataSettings.model_validate(config.get("data", {"events": ""})).model_dump(exclude=_NO_BEARING)
    gate = {key: value for key, value in config.get("gate", {}).items() if key != "accept_events"}
    task = [model.get("type"), model.get("recipe") == "original", data.get("protocol")]
    return {"training": [model, data, bool(config.get("data", {}).get("vectors"))], "gate": gate, "task": task}


def _repeat_suspicions(log: Log, is_new: np.ndarray) -> list[str]:
    sessions = log.all_sessions
    is_next = sessions.positions > 0
    is_same = is_next & (sessions.items == np.roll(sessions.items, 1))
    new, old = (is_same[part].sum() / max(is_next[part].sum(), 1) for part in (is_new, ~is_new))
    if new - old <= _MAX_RISE_IN_REPEATS or is_new.all():
        return []
    return [f"{new:.0%} of the new clicks repeat the click before, against {old:.0%} earlier, as if logged twice"]


def unknown_article_suspicions(config: Config, log: Log, read_times: np.ndarray, after: int) -> list[str]:
    """`read_times` are those of the events that are first reads of known articles."""
    usable, count = int((read_times > after).sum()), int((log.times > after).sum())
    if usable / count >= config.gate.suspect_share / 2 * len(read_times) / len(log.times):
        return []
    return [f"only {usable:,} of the {count:,} new events are first reads of known articles"]


def _size_suspicions(now: Learnt, old: Learnt, old_events: int) -> list[str]:
    if now.last_time < old.last_time:
        return ["the log ends before the newest event that the live model has learnt from"]
    if now.events < old.events / 2:
        return [f"the log has only {now.events:,} events, where the live model's had {old.events:,}"]
    if now.first_time >= old.first_time and old_events > _MAX_GROWTH * old.events:
        return [f"the log has {old_events:,} events where it had {old.events:,}, as if it were loaded twice"]
    return []
