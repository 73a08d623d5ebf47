"""The task of predicting a session's next click."""

from dataclasses import dataclass

import numpy as np

from tfseq.data.log import Log, Split, Summary
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.workflows.tasks.base import Task, TaskLog

# Of the training clicks, at most this share judges the trials of a search.
_MOST_TUNING_SHARE = 0.25
_WATCHED_CLICKS = 5000


@dataclass(frozen=True)
class SessionLog(TaskLog[Sessions]):
    log: Log

    def summary(self) -> Summary:
        return self.log.summary

    def notes(self) -> list[str]:
        if "user" in self.log.summary.columns and not self.log.has_clock:
            return ["its times give order only, so each user is one session"]
        return []

    def target_times(self) -> np.ndarray:
        return self.log.target_times()

    def count_targets_after(self, time: int) -> int:
        return self.log.count_targets_after(time)

    def split(self, share: float, max_targets: int | None, after: int | None) -> Split[Sessions]:
        return self.log.split(share, max_targets, after)

    def test_part(self, test_log: Log) -> tuple[Sessions, Summary]:
        return test_log.sessions, test_log.summary


class SessionTask(Task[Sessions]):
    joins_visits = False
    stores_histories = False
    has_lasting_items = True

    def read(self, log: Log) -> SessionLog:
        return SessionLog(log)

    def is_split_by_time(self, log: Log) -> bool:
        return True

    def part_of(self, sessions: Sessions) -> Sessions:
        return sessions

    def tuning_split(self, split: Split[Sessions]) -> Split[Sessions]:
        held_targets = min(split.validation.target_count, int(_MOST_TUNING_SHARE * split.train.target_count))
        train, held_out = split.train.divided(held_targets)
        if not (train.target_count and held_out.target_count):
            raise InputError(f"{self.config.data.events}: it has too few sessions to tune on. Give a longer log.")
        return Split(train, held_out)

    def watched_part(self, held_out: Sessions) -> Sessions:
        _, newest = held_out.divided(_WATCHED_CLICKS)
        return newest
