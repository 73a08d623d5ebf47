"""Reads and splits a run's data. It writes nothing and imports no TensorFlow, so bad input fails early."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tfseq.config import Config
from tfseq.data.log import HasSessions, Log, Split, Summary
from tfseq.data.times import DAY
from tfseq.errors import InputError, ModelRefusedError
from tfseq.screening.spans import is_within
from tfseq.workflows.steps.inputs import load_events
from tfseq.workflows.steps.plan import Plan, plan_for
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.live import Live
from tfseq.workflows.tasks import task_of
from tfseq.workflows.tasks.base import TaskLog

# So many test events may be in the log by chance, where both files count their sessions and times from the start.
_MOST_SHARED_TEST_SHARE = 0.1


@dataclass(frozen=True)
class DataFacts:
    """What a run records of its data."""

    log: Summary
    test_log: Summary | None
    train_clicks: int
    validation_clicks: int
    notes: list[str] = field(default_factory=list)  # what the data lacks, and what was done about it


@dataclass(frozen=True)
class Prepared:
    split: Split
    test: HasSessions | None
    facts: DataFacts
    plan: Plan
    suspects: set_aside.Suspects
    whole_log: Log | None  # if the task's models store histories: it tells whose may still be kept


def prepare(config: Config, as_first_run: bool = False) -> Prepared:
    """With `as_first_run`, the split is the one that a run without a live version would make."""
    _check_writable(config.output)
    task = task_of(config)
    whole_log = load_events(config)
    test_log = task.load_log(config.data.test_events) if config.data.test_events else None
    if test_log:
        whole_log = _without_test_events(whole_log, test_log)

    live = Live.of(config)
    suspects = set_aside.suspects_in(config, whole_log, task.required_ids(), live)
    sound_log = _without_suspects(whole_log, suspects)
    events = task.read(sound_log)
    plan = plan_for(task, sound_log, events.target_times(), None if as_first_run else live, bool(suspects.fresh))
    if plan.trains:
        usual = set_aside.usual_of(config, sound_log, task.required_ids(), live)
        anomalies = [f"set aside, {span}" for span in suspects.spans] + plan.anomalies
        plan = replace(plan, learnt=replace(plan.learnt, usual=usual), anomalies=anomalies)

    log = sound_log.where(sound_log.times <= plan.learnt.last_time, "too_few_to_judge")
    if plan.learnt.is_warm and log.has_clock and task.has_lasting_items:
        retired_before = plan.learnt.last_time - config.upkeep.retire_days * DAY
        log = _without_retired_items(log, retired_before)
        plan = replace(plan, keeps_absent_items=plan.learnt.first_time > retired_before)
    if plan.is_live_log and not plan.trains and live and live.predates_histories:
        # Only then is the slice the one that it was judged on.
        log = log.without_users()
    if log is not sound_log:
        events = task.read(log)

    share = plan.learnt.judged_share or config.data.validation_share
    split = events.split(share, config.data.max_validation_clicks, plan.learnt.new_after)
    if plan.unlearnt_after is not None:
        fresh_targets = events.count_targets_after(plan.unlearnt_after) - split.validation.target_count
        plan = replace(plan, fresh_targets=max(fresh_targets, 0))
    test, test_summary = _test_part(config, events, test_log)
    facts = DataFacts(
        events.summary(), test_summary, split.train.target_count, split.validation.target_count, events.notes()
    )
    return Prepared(split, test, facts, plan, suspects, whole_log if task.stores_histories else None)


def _without_test_events(log: Log, test_log: Log) -> Log:
    is_tested = log.is_among(test_log)
    share = min(is_tested.sum() / len(test_log.times), 1)
    if share > _MOST_SHARED_TEST_SHARE or is_tested.all():
        raise InputError(
            f"{test_log.summary.source}: {share:.0%} of these test events are in data.events too, so the model would "
            "be tested on what it learnt. Remove them from one of the two."
        )
    return log.where(~is_tested, "in_test_file")


def _without_suspects(log: Log, suspects: set_aside.Suspects) -> Log:
    is_suspect = is_within(suspects.spans, log.times)
    if is_suspect.all():
        raise ModelRefusedError(
            f"all the events are suspect, so no model was trained: {'; '.join(map(str, suspects.spans))}. "
            "If they are right, run once with --set gate.accept_events=true."
        )
    return log.where(~is_suspect, "set_aside")


def _without_retired_items(log: Log, retired_before: float) -> Log:
    """Without the items whose last click came before that time."""
    items = log.all_sessions.items
    recent_clicks = np.bincount(items, log.times >= retired_before)
    return log.where(recent_clicks[items] > 0, "retired_item")


def _test_part(config: Config, events: TaskLog, test_log: Log | None) -> tuple[HasSessions | None, Summary | None]:
    if test_log is None:
        return None, None
    test, summary = events.test_part(test_log)
    if not test.as_sessions().has_next_click().any():
        raise InputError(f"{config.data.test_events}: no session has two clicks, so there is nothing to test on.")
    return test, summary


def _check_writable(output: Path) -> None:
    existing = next(path for path in (output, *output.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{output}: cannot write here, as {existing} is not a writable folder. Change `output`.")
