"""Reads and splits a run's data. It writes nothing and imports no TensorFlow, so bad input fails early."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from tfseq.config import Config
from tfseq.data.load import load_log
from tfseq.data.log import Log, Split, Summary
from tfseq.data.news import HOUR, News
from tfseq.data.sessions import Sessions
from tfseq.data.times import MICROSECONDS
from tfseq.errors import InputError
from tfseq.workflows import set_aside
from tfseq.workflows.inputs import as_news, load_events
from tfseq.workflows.layout import Run
from tfseq.workflows.plan import Plan, plan_for, unknown_article_suspicions

# Of the events that the live model has not seen, this share judges the next one.
_JUDGED_SHARE_OF_NEW = 0.25
_SCREENED_CLICKS = 20_000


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
    test: Sessions | None
    facts: DataFacts
    plan: Plan
    screened: Sessions  # what the live model is asked about before training: the new events, or else the slice
    new_events: Log | None = None  # to set aside, if they are suspect


def _prepared(
    split: Split,
    plan: Plan,
    new: Sessions | None,
    test: Sessions | None,
    logs: tuple[Summary, Summary | None],
    notes: list[str],
) -> Prepared:
    if new is not None:
        plan = replace(plan, fresh_targets=max(new.target_count - split.validation.target_count, 0))
    screened = split.validation if new is None else new
    if not isinstance(screened, News):
        screened = screened.take(np.arange(0, len(screened), 1 + screened.target_count // _SCREENED_CLICKS))
    facts = DataFacts(*logs, split.train.target_count, split.validation.target_count, notes)
    return Prepared(split, test, facts, plan, screened)


def _split(config: Config, events: Log | News, plan: Plan) -> Split:
    after = plan.learnt.new_after
    share = config.data.validation_share if after is None else _JUDGED_SHARE_OF_NEW
    return events.split(share, config.data.max_validation_clicks, after)


def prepare(config: Config, as_first_run: bool = False) -> Prepared:
    """With `as_first_run`, the split is the one that a run without a live version would make."""
    _check_writable(config.output)
    data, log = config.data, load_events(config)
    test_log = load_log(data.test_events, data, by_reader=config.model.reads_news) if data.test_events else None
    if test_log:
        log = _without_test_events(log, test_log)
    if not config.gate.accept_events:
        log = set_aside.left_out(Run(config.output), log)
    of_its_kind = _prepare_news if config.model.reads_news else _prepare_sessions
    plan = plan_for(config, log, None if as_first_run else Run(config.output).live())
    prepared = of_its_kind(config, log.where(log.times <= plan.learnt.last_time, "too_few_to_judge"), test_log, plan)
    if prepared.test is not None and not (prepared.test.lengths > np.maximum(prepared.test.context, 1)).any():
        raise InputError(f"{data.test_events}: no session has two clicks, so there is nothing to test on.")
    return (
        replace(prepared, new_events=log.where(log.times > plan.learnt.new_after)) if plan.kind == "new" else prepared
    )


def _without_test_events(log: Log, test_log: Log) -> Log:
    is_tested = log.is_among(test_log.events_at(np.arange(len(test_log.times))))
    # A few may agree by chance, where both files count their sessions and times from the start.
    if (share := min(is_tested.sum() / len(test_log.times), 1)) > 0.1 or is_tested.all():
        raise InputError(
            f"{test_log.summary.source}: {share:.0%} of these test events are in data.events too, so the model would "
            "be tested on what it learnt. Remove them from one of the two."
        )
    return log.where(~is_tested, "in_test_file")


def _prepare_sessions(config: Config, log: Log, test_log: Log | None, plan: Plan) -> Prepared:
    if plan.learnt.is_warm and log.summary.time_kind == "clock":
        oldest = plan.learnt.last_time - config.upkeep.retire_days * 24 * HOUR * MICROSECONDS
        items = log.all_sessions.items
        is_current = np.bincount(items, log.times >= oldest)[items] > 0
        plan = replace(plan, keeps_absent_items=plan.learnt.first_time > oldest)
        log = log.where(is_current, "retired_item")
    after = plan.learnt.new_after
    split, new = _split(config, log, plan), None if after is None else log.targets_where(log.times > after)
    notes = []
    if "user" in log.summary.columns and log.summary.time_kind != "clock":
        notes.append("its times give order only, so each user is one session")
    test, test_summary = (test_log.sessions, test_log.summary) if test_log else (None, None)
    return _prepared(split, plan, new, test, (log.summary, test_summary), notes)


def _prepare_news(config: Config, log: Log, test_log: Log | None, plan: Plan) -> Prepared:
    data, (news, summary) = config.data, as_news(config, log)
    news.is_live_now()
    new = None
    if (after := plan.learnt.new_after) is not None and news.times is not None:
        usable = int((news.times > after).sum())
        new = news.divided(usable)[1] if usable else None
        if plan.kind == "new" and (suspicions := unknown_article_suspicions(config, log, news.times, after)):
            whole = news.split(data.validation_share, data.max_validation_clicks)
            return _prepared(whole, replace(plan, suspicions=suspicions), None, None, (summary, None), news.notes())
    split = _split(config, news, plan)
    test = test_summary = None
    if test_log:
        later = News.from_log(test_log, news.articles, news.settings)
        test, test_summary = news.continued(later), replace(test_log.summary, dropped=later.dropped_from(test_log))
        if test.has_clock and (np.diff(test.seconds)[np.diff(test.owners) == 0] < 0).any():
            raise InputError(f"{data.test_events}: some reads come before the same reader's last in data.events.")
    for held_out in filter(None, (split.validation, test)):
        cast(News, held_out).judged_reads()
    return _prepared(split, plan, new, test, (summary, test_summary), news.notes())


def _check_writable(output: Path) -> None:
    existing = next(path for path in (output, *output.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{output}: cannot write here, as {existing} is not a writable folder. Change `output`.")
