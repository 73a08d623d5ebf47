"""Reads and splits a run's data. It writes nothing and imports no TensorFlow, so bad input fails early."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tfseq.config import Config
from tfseq.data.log import Log, Split, Summary
from tfseq.data.news import News
from tfseq.data.reading.load import load_log
from tfseq.data.sessions import Sessions
from tfseq.data.times import DAY
from tfseq.errors import InputError, ModelRefusedError
from tfseq.screening.spans import is_within
from tfseq.workflows.steps.inputs import LoadedCatalogue, as_news, load_config_articles, load_events
from tfseq.workflows.steps.plan import Plan, plan_for
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.live import Live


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
    test: Sessions | News | None
    facts: DataFacts
    plan: Plan
    suspects: set_aside.Suspects = field(default_factory=set_aside.Suspects)
    reads: Log | None = None  # of news: the whole log, which tells whose histories may still be kept


def prepare(config: Config, as_first_run: bool = False) -> Prepared:
    """With `as_first_run`, the split is the one that a run without a live version would make."""
    _check_writable(config.output)
    data, reads_news = config.data, config.model.reads_news
    whole_log = load_events(config)
    test_log = load_log(data.test_events, data, by_reader=reads_news) if data.test_events else None
    if test_log:
        whole_log = _without_test_events(whole_log, test_log)
    catalogue = load_config_articles(config) if reads_news else None
    article_ids = catalogue.articles.ids if catalogue else None

    live = Live.of(config)
    suspects = set_aside.suspects_in(config, whole_log, article_ids, live)
    log = _without_suspects(whole_log, suspects)
    target_times = _target_times(config, log, catalogue)
    plan = plan_for(config, log, target_times, None if as_first_run else live, bool(suspects.fresh))
    if plan.trains:
        learnt = replace(plan.learnt, usual=set_aside.usual_of(config, log, article_ids, live))
        anomalies = [*(f"set aside, {span}" for span in suspects.spans), *plan.anomalies]
        plan = replace(plan, learnt=learnt, anomalies=anomalies)

    log = log.where(log.times <= plan.learnt.last_time, "too_few_to_judge")
    if catalogue:
        prepared = replace(_prepare_news(config, log, catalogue, test_log, plan), reads=whole_log)
    else:
        prepared = _prepare_sessions(config, log, test_log, plan)
    test = None if prepared.test is None else prepared.test.as_sessions()
    if test is not None and not (test.lengths > np.maximum(test.context, 1)).any():
        raise InputError(f"{data.test_events}: no session has two clicks, so there is nothing to test on.")
    return replace(prepared, suspects=suspects)


def _without_suspects(log: Log, suspects: set_aside.Suspects) -> Log:
    is_suspect = is_within(suspects.spans, log.times)
    if is_suspect.all():
        raise ModelRefusedError(
            f"all the events are suspect, so no model was trained: {'; '.join(map(str, suspects.spans))}. "
            "If they are right, run once with --set gate.accept_events=true."
        )
    return log.where(~is_suspect, "set_aside")


def _target_times(config: Config, log: Log, catalogue: LoadedCatalogue | None) -> np.ndarray:
    """Of the events that a model can be judged on."""
    if catalogue and log.summary.time_kind == "clock":
        news = as_news(config, log, catalogue)[0]
        assert news.reads.times is not None
        return news.reads.times[news.judgeable_reads()]
    return log.times[log.all_sessions.target_events()]


def _without_test_events(log: Log, test_log: Log) -> Log:
    is_tested = log.is_among(test_log)
    # A few may agree by chance, where both files count their sessions and times from the start.
    if (share := min(is_tested.sum() / len(test_log.times), 1)) > 0.1 or is_tested.all():
        raise InputError(
            f"{test_log.summary.source}: {share:.0%} of these test events are in data.events too, so the model would "
            "be tested on what it learnt. Remove them from one of the two."
        )
    return log.where(~is_tested, "in_test_file")


def _prepare_sessions(config: Config, log: Log, test_log: Log | None, plan: Plan) -> Prepared:
    if plan.learnt.is_warm and log.summary.time_kind == "clock":
        oldest = plan.learnt.last_time - config.upkeep.retire_days * DAY
        items = log.all_sessions.items
        is_current = np.bincount(items, log.times >= oldest)[items] > 0
        plan = replace(plan, keeps_absent_items=plan.learnt.first_time > oldest)
        log = log.where(is_current, "retired_item")
    split = _split(config, log, plan)
    if plan.unlearnt_after is not None:
        plan = _with_fresh_targets(plan, log.targets_where(log.times > plan.unlearnt_after).target_count, split)
    notes = []
    if "user" in log.summary.columns and log.summary.time_kind != "clock":
        notes.append("its times give order only, so each user is one session")
    test, test_summary = (test_log.sessions, test_log.summary) if test_log else (None, None)
    return Prepared(split, test, _facts(split, log.summary, test_summary, notes), plan)


def _prepare_news(config: Config, log: Log, catalogue: LoadedCatalogue, test_log: Log | None, plan: Plan) -> Prepared:
    data, (news, summary) = config.data, as_news(config, log, catalogue)
    news.clock.check_some_are_live()
    split = _split(config, news, plan)
    if plan.unlearnt_after is not None and news.reads.times is not None:
        plan = _with_fresh_targets(plan, int((news.reads.times > plan.unlearnt_after).sum()), split)
    test = test_summary = None
    if test_log:
        later = News.from_log(test_log, news.articles, news.settings)
        test, test_summary = news.continued(later), replace(test_log.summary, dropped=later.dropped_from(test_log))
        if test.has_clock and (np.diff(test.clock.seconds)[np.diff(test.reads.owners) == 0] < 0).any():
            raise InputError(f"{data.test_events}: some reads come before the same reader's last in data.events.")
    split.validation.check_judgeable()
    if test is not None:
        test.check_judgeable()
    return Prepared(split, test, _facts(split, summary, test_summary, news.notes()), plan)


def _split(config: Config, events: Log | News, plan: Plan) -> Split:
    share = plan.learnt.judged_share or config.data.validation_share
    return events.split(share, config.data.max_validation_clicks, plan.learnt.new_after)


def _with_fresh_targets(plan: Plan, unlearnt_targets: int, split: Split) -> Plan:
    return replace(plan, fresh_targets=max(unlearnt_targets - split.validation.target_count, 0))


def _facts(split: Split, log: Summary, test_log: Summary | None, notes: list[str]) -> DataFacts:
    return DataFacts(log, test_log, split.train.target_count, split.validation.target_count, notes)


def _check_writable(output: Path) -> None:
    existing = next(path for path in (output, *output.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{output}: cannot write here, as {existing} is not a writable folder. Change `output`.")
