"""Decides what a run does, from what the live version has learnt and what the log holds now. No TensorFlow."""

from dataclasses import dataclass, field, replace

import numpy as np

from tfseq.config import Config
from tfseq.data.event_types import commonest_types
from tfseq.data.log import Log
from tfseq.data.times import DAY
from tfseq.evaluation.gate import Recorded
from tfseq.workflows.steps import cases, drift
from tfseq.workflows.steps.changes import LEAST_NEW_TARGETS, Changes
from tfseq.workflows.store.live import Live
from tfseq.workflows.store.record import LearntLog, Record, bearing_of, catalogue_facts
from tfseq.workflows.tasks.base import Task

# Of the events that the live model has not seen, this share judges the next one.
_JUDGED_SHARE_OF_NEW = 0.25
# A slice grows beyond its usual share until it has enough targets, up to these shares.
_MOST_JUDGED_SHARE_OF_NEW = 0.99
_MOST_JUDGED_SHARE_OF_A_LOG = 1 / 3


@dataclass(frozen=True)
class Plan:
    case: str  # the name of one of `cases.CASES`
    action: cases.Action
    learnt: LearntLog
    cause: str = ""  # why no model is trained
    rival: cases.Rival = None
    recorded: Recorded | None = None  # the live version's figure, if that is the rival
    live: int | None = None
    live_origin: int | None = None
    is_live_log: bool = False  # whether the split is the very one that the live version was judged on
    unlearnt_after: int | None = None  # a warm start learns from the events after this time
    fresh_targets: int = 0  # how many of the newest training targets those are
    keeps_absent_items: bool = True  # those of the live version that the log does not hold
    profile: drift.Profile = field(default_factory=dict)
    anomalies: list[str] = field(default_factory=list)
    unreported: str | None = None  # the training key of a live version whose run was killed before its report
    has_other_catalogue: bool = False  # than the live version, though there is nothing to train

    @property
    def trains(self) -> bool:
        return self.action in ("from scratch", "warm start")


def plan_for(task: Task, log: Log, target_times: np.ndarray, live: Live | None, has_fresh_suspects: bool) -> Plan:
    """The plan for a log without its suspect events.

    Args:
        target_times: of the events that a model can be judged on.
        has_fresh_suspects: whether events have been set aside that no earlier run has reported.
    """
    config = task.config
    share = _judged_share(config.data.validation_share, len(target_times), _MOST_JUDGED_SHARE_OF_A_LOG)
    learnt = replace(LearntLog.of(log), judged_share=share)
    profile = drift.profile_of(log, task.has_lasting_items)
    if live is None:
        return Plan(cases.FIRST_RUN.name, cases.FIRST_RUN.action, learnt, profile=profile)

    def changes_since(record: Record) -> Changes:
        return Changes(log, learnt, target_times, bearing_of(config), record)

    is_rejected = live.rejected is not None and changes_since(live.rejected).is_all_but_the_same
    if live.record is None:
        case = cases.ROLLED_BACK if is_rejected else cases.ANOTHER_TASK
        plan = Plan(case.name, case.action, learnt, case.cause)
    else:
        changes = changes_since(live.record)
        type_names = commonest_types(log.all_sessions.types, log.all_sessions.type_names)
        can_go_on = live.has_keras_file and live.takes_the_inputs(type_names, task.shop_catalogue())
        findings = cases.Findings(
            live=changes,
            live_ids=live.item_ids,
            is_rejected=is_rejected,
            has_fresh_suspects=has_fresh_suspects,
            is_accepted=config.gate.accept_events,
            is_split_by_time=task.is_split_by_time(log),
            may_start_warm=config.upkeep.warm_start and changes.has_same_model and can_go_on,
        )
        plan = _plan_of(cases.case_of(findings), findings, config)
    plan = replace(plan, live=live.version, live_origin=live.origin, profile=profile)
    if plan.action == "nothing":
        return replace(plan, unreported=_unreported_key(live), has_other_catalogue=_has_other_catalogue(task, live))
    return replace(plan, anomalies=_anomalies(task, log, plan, live))


def _plan_of(case: cases.Case, findings: cases.Findings, config: Config) -> Plan:
    changes = findings.live
    now = changes.now
    old = changes.old
    recorded = changes.record.figure if case.rival == "record" else None
    plan = Plan(case.name, case.action, now, case.cause.format(now=now, old=old), case.rival, recorded)
    if case.rival == "record" and not changes.has_same_goal:
        return replace(plan, rival=None, recorded=None)
    if case.rival == "live":
        share = _judged_share(_JUDGED_SHARE_OF_NEW, changes.new_targets, _MOST_JUDGED_SHARE_OF_NEW)
        learnt = replace(now, new_after=old.last_time, judged_share=share, is_warm=case.action == "warm start")
        late_starts = [day * DAY - 1 for day in old.grown_days(changes.log.times)]
        return replace(plan, learnt=learnt, unlearnt_after=min([old.last_time, *late_starts]))

    # A manifest of format 2 has no share.
    old_share = old.judged_share or (config.data.validation_share if old.new_after is None else _JUDGED_SHARE_OF_NEW)
    if not plan.trains and changes.has_same_past and changes.has_same_settings:
        return replace(plan, learnt=replace(old, judged_share=old_share), is_live_log=True)
    if case.rival != "record" or changes.ends_earlier:
        return plan
    # The slice that the recorded figure is of.
    if old.new_after is not None and now.first_time < old.new_after:
        plan = replace(plan, learnt=replace(now, new_after=old.new_after, judged_share=old_share))
    elif old.new_after is None and not changes.slices_otherwise:
        plan = replace(plan, learnt=replace(now, judged_share=old_share))
    return replace(plan, is_live_log=now.digest == old.digest and not changes.slices_otherwise)


def _judged_share(usual_share: float, targets: int, most_share: float) -> float:
    return max(usual_share, min(LEAST_NEW_TARGETS / max(targets, 1), most_share))


def _has_other_catalogue(task: Task, live: Live) -> bool:
    catalogue = task.shop_catalogue()
    served = catalogue_facts(live.manifest)
    return catalogue is not None and served is not None and catalogue.digest != served.digest


def _unreported_key(live: Live) -> str | None:
    key = live.manifest.get("training_key")
    return key if key and live.run.candidate(key).record_file.exists() else None


def _anomalies(task: Task, log: Log, plan: Plan, live: Live) -> list[str]:
    if "profile" not in live.manifest or plan.is_live_log:
        return []
    if plan.rival == "live":
        log = log.where(log.times > plan.learnt.new_after, "too_few_to_judge")
    return drift.anomalies(live.manifest["profile"], log, task.has_lasting_items)
