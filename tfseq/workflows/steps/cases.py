"""The table of all that a run can find, and what it then does. No TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow as pa

from tfseq.workflows.steps.changes import Changes

Action = Literal["nothing", "refuse", "from scratch", "warm start"]
# What a model must not fall short of, beside its baseline: the live model on new events, or its recorded figure.
Rival = Literal["live", "record"] | None


@dataclass(frozen=True)
class Findings:
    """Of a run whose live version is a model of its task."""

    live: Changes
    live_ids: pa.Array  # the live model's items, where they are known
    is_rejected: bool  # a rollback has replaced a model of this log and these settings
    has_fresh_suspects: bool  # events have been set aside that no earlier run has reported
    is_accepted: bool  # gate.accept_events
    is_split_by_time: bool  # only then can a slice be sure to be new to the live model
    may_start_warm: bool

    @property
    def has_unseen_slice(self) -> bool:
        return self.live.has_new_events and self.is_split_by_time


class Case(NamedTuple):
    name: str
    applies: Callable[[Findings], bool]
    action: Action
    rival: Rival = None
    cause: str = ""  # for the user, if no model is trained


def _always(_: Findings) -> bool:
    return True


FIRST_RUN = Case("first_run", _always, "from scratch")
ANOTHER_TASK = Case("another_task", _always, "from scratch")
ROLLED_BACK = Case(
    "rolled_back",
    lambda found: found.is_rejected,
    "nothing",
    cause="the model of these events and settings was rolled back",
)
SUSPECT_EVENTS = Case(
    "suspect_events",
    lambda found: found.has_fresh_suspects and (found.live.teaches_nothing or found.is_rejected),
    "refuse",
)
NOTHING_NEW = Case(
    "nothing_new",
    lambda found: found.live.teaches_nothing,
    "nothing",
    cause="too few new events and no changed setting",
)

# With a live model of the same task, the first case that applies is the run's.
CASES = (
    SUSPECT_EVENTS,
    NOTHING_NEW,
    ROLLED_BACK,
    Case("accepted_new_events", lambda found: found.is_accepted and found.has_unseen_slice, "from scratch", "live"),
    Case("accepted", lambda found: found.is_accepted, "from scratch"),
    Case(
        "other_ids",
        lambda found: found.live.has_other_ids(found.live_ids),
        "refuse",
        cause="the events that the live model has learnt from are of other items now, as if their ids had changed",
    ),
    Case("mended_clock", lambda found: found.live.has_lost_only_its_last_few, "from scratch"),
    Case("other_reading", lambda found: found.live.reads_otherwise, "from scratch"),
    Case("new_events", lambda found: found.has_unseen_slice and found.may_start_warm, "warm start", "live"),
    Case("new_events_other_model", lambda found: found.has_unseen_slice, "from scratch", "live"),
    Case("other_settings", lambda found: found.live.has_same_past, "from scratch", "record"),
    Case(
        "cut_short",
        lambda found: found.live.ends_earlier,
        "refuse",
        cause="the log ends before the newest event that the live model has learnt from",
    ),
    Case(
        "lost_half",
        lambda found: found.live.has_lost_half,
        "refuse",
        cause="the log has only {now.events:,} events, where the live model's had {old.events:,}",
    ),
    Case(
        "doubled",
        lambda found: found.live.has_doubled,
        "refuse",
        cause="the log has {now.events:,} events where it had {old.events:,}, as if it were loaded twice",
    ),
    Case("other_past", _always, "from scratch", "record"),
)


def case_of(findings: Findings) -> Case:
    return next(case for case in CASES if case.applies(findings))
