"""The task of predicting a session's or a user's next event."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfseq.data.catalogue import Catalogue
from tfseq.data.event_types import commonest_types
from tfseq.data.item_summary import ItemSummary
from tfseq.data.log import Log, Split, Summary
from tfseq.data.reading.articles import load_items
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.evaluation.targets import judged_targets
from tfseq.support.listing import listing
from tfseq.workflows.tasks.base import Task, TaskLog
from tfseq.workflows.tasks.shop_intake import check_shares_an_id

# Of the training clicks, at most this share judges the trials of a search.
_MOST_TUNING_SHARE = 0.25
_WATCHED_CLICKS = 5000
# The cap on a validation slice gives way, so that it can hold about so many events of a rare goal.
_ENOUGH_GOAL_EVENTS = 1000


class _ItemFile(NamedTuple):
    catalogue: Catalogue
    dropped: dict[str, int]  # of its rows, by reason


@dataclass(frozen=True)
class SessionLog(TaskLog[Sessions]):
    log: Log
    goal: str | None

    def summary(self) -> Summary:
        return self.log.summary

    def notes(self) -> list[str]:
        if "user" in self.log.summary.columns and not self.log.has_clock:
            return ["its times give order only, so each user is one session"]
        return []

    @cached_property
    def _judged_times(self) -> np.ndarray:
        histories = self.log.histories
        assert histories.times is not None
        return histories.times[judged_targets(histories, self.goal)]

    def target_times(self) -> np.ndarray:
        return self._judged_times

    def count_targets_after(self, time: int) -> int:
        return self.log.count_targets_after(time)

    def split(self, share: float, max_targets: int | None, after: int | None) -> Split[Sessions]:
        if self.goal is not None and max_targets is not None:
            targets_a_goal_event = len(self.log.target_times()) / max(len(self._judged_times), 1)
            max_targets = max(max_targets, math.ceil(_ENOUGH_GOAL_EVENTS * targets_a_goal_event))
        split = self.log.split(share, max_targets, after)
        self._check_has_the_goal(split.validation, f"the newest events of {self.log.summary.source}")
        return split

    def test_part(self, test_log: Log) -> tuple[Sessions, Summary]:
        test = test_log.histories_after(self.log)
        self._check_has_the_goal(test, f"the events of {test_log.summary.source}")
        return test, test_log.summary

    def _check_has_the_goal(self, sessions: Sessions, name: str) -> None:
        if self.goal is not None and not len(judged_targets(sessions, self.goal)):
            raise InputError(
                f"none of {name} is a {self.goal!r} that follows another event, so gate.goal cannot be judged. "
                "Give more events, or choose another goal."
            )


class SessionTask(Task[Sessions]):
    joins_visits = False
    stores_histories = False
    has_lasting_items = True

    @cached_property
    def _item_file(self) -> _ItemFile | None:
        data = self.config.data
        return _ItemFile(*load_items(data.items, data.vectors, data)) if data.items else None

    def shop_catalogue(self) -> Catalogue | None:
        return self._item_file.catalogue if self._item_file else None

    def catalogue_of(self, part: Sessions) -> Catalogue | None:
        return self.shop_catalogue()

    def read(self, log: Log) -> SessionLog:
        self._check_goal(log)
        log = replace(log, summary=self.describe(log))
        # Only a model with this setting learns across visits. Any other is given sessions.
        if not getattr(self.config.model, "across_visits", False):
            log = log.without_users()
        return SessionLog(log, self.config.gate.goal)

    def _check_goal(self, log: Log) -> None:
        goal = self.config.gate.goal
        goals = commonest_types(log.all_sessions.types, log.all_sessions.type_names)
        if goal is None or goal in goals:
            return
        cause = f"its event types are {listing(goals)}" if goals else "it does not have several event types"
        raise InputError(
            f"{log.summary.source}: gate.goal is {goal!r}, and {cause}. "
            "Check gate.goal, data.columns.type and data.event_types."
        )

    def describe(self, log: Log) -> Summary:
        if self._item_file is None:
            return log.summary
        catalogue, dropped = self._item_file
        sessions = log.all_sessions
        clicked_ids = sessions.ids.take(np.flatnonzero(np.bincount(sessions.items)))
        check_shares_an_id(catalogue, clicked_ids, self.config)
        summary = ItemSummary.of(catalogue, clicked_ids)
        return replace(log.summary, catalogue=summary, dropped=log.summary.dropped | dropped)

    def is_split_by_time(self, log: Log) -> bool:
        return True

    def part_of(self, sessions: Sessions) -> Sessions:
        return sessions

    def tuning_split(self, split: Split[Sessions]) -> Split[Sessions]:
        held_targets = min(split.validation.target_count, int(_MOST_TUNING_SHARE * split.train.target_count))
        train, held_out = split.train.divided(held_targets)
        if not (train.target_count and len(judged_targets(held_out, self.config.gate.goal))):
            raise InputError(f"{self.config.data.events}: it has too few sessions to tune on. Give a longer log.")
        return Split(train, held_out)

    def watched_part(self, held_out: Sessions) -> Sessions:
        _, newest = held_out.divided(_WATCHED_CLICKS)
        return newest
