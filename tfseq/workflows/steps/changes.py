"""How a run's log and settings differ from those of a trained version. No TensorFlow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.log import Log
from tfseq.data.times import DAY
from tfseq.workflows.store.record import Bearing, LearntLog, Record

# Fewer new targets can judge nothing, and wait for the next run.
LEAST_NEW_TARGETS = 200
# Shares of the events that the version has learnt from.
_LEAST_KEPT_SHARE = 0.5
_MOST_GROWTH = 1.5
_MOST_STRAY_SHARE = 0.01
# So many of the newest old events are looked up among the version's items, and this share must be found.
_LOOKED_UP_EVENTS = 10_000
_LEAST_KNOWN_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Changes:
    log: Log
    now: LearntLog  # of `log`
    target_times: np.ndarray  # of the events of `log` that a model can be judged on
    settings: Bearing
    record: Record

    @property
    def old(self) -> LearntLog:
        return self.record.learnt

    @property
    def has_global_time(self) -> bool:
        return self.log.has_global_time

    @cached_property
    def is_new(self) -> np.ndarray:
        """[events] whether it comes after all that the version has learnt from."""
        return (self.log.times > self.old.last_time) & self.has_global_time

    @cached_property
    def new_targets(self) -> int:
        return int((self.target_times > self.old.last_time).sum()) if self.has_global_time else 0

    @property
    def has_new_events(self) -> bool:
        return self.new_targets >= LEAST_NEW_TARGETS

    @property
    def has_same_settings(self) -> bool:
        return self.settings == self.record.settings

    @property
    def has_same_model(self) -> bool:
        return self.settings.model == self.record.settings.model and self.has_same_goal

    @property
    def has_same_goal(self) -> bool:
        return self.settings.goal == self.record.settings.goal

    @property
    def reads_otherwise(self) -> bool:
        return self.settings.reading != self.record.settings.reading

    @property
    def slices_otherwise(self) -> bool:
        return self.settings.slicing != self.record.settings.slicing

    @cached_property
    def has_same_past(self) -> bool:
        digest = self.log.where(~self.is_new).digest() if self.is_new.any() else self.now.digest
        return digest == self.old.digest

    @property
    def has_only_lost_old_files(self) -> bool:
        """Whether the log starts later than it did, and holds the same from there on."""
        if not self.has_global_time or self.now.first_time <= self.old.first_time or self.ends_earlier:
            return False
        first_day = self.now.first_time // DAY
        last_day = self.old.last_time // DAY
        whole_days = range(first_day + 1, last_day) if self.old.days else ()
        has_same_days = all(self.now.days.get(day) == self.old.days.get(day) for day in whole_days)
        return has_same_days and not self.old.grown_days(self.log.times)

    @property
    def teaches_nothing(self) -> bool:
        if self.has_new_events or not self.has_same_settings:
            return False
        return self.has_same_past or self.has_only_lost_old_files

    @property
    def is_all_but_the_same(self) -> bool:
        """As `teaches_nothing`, but a few events may also have come late or been removed."""
        if self.teaches_nothing or self.has_new_events or not self.has_same_settings:
            return self.teaches_nothing
        first_day = self.now.first_time // DAY + (self.now.first_time > self.old.first_time)
        old_events = self.old.events
        events = int((~self.is_new).sum())
        if self.old.days:
            old_events = sum(count for day, count in self.old.days.items() if day >= first_day)
            events = int((~self.is_new & (self.log.times >= first_day * DAY)).sum())
        # As many events as before, and yet other ones, are a mended file.
        return 0 < abs(events - old_events) <= _MOST_STRAY_SHARE * old_events

    @property
    def ends_earlier(self) -> bool:
        return self.has_global_time and self.now.last_time < self.old.last_time

    @property
    def has_lost_only_its_last_few(self) -> bool:
        """Whether the log ends earlier for want of a few events, such as one with a wrong clock."""
        if not self.ends_earlier:
            return False
        has_moved_on = self.now.first_time > self.old.first_time
        if has_moved_on and not self.old.days:
            # A record of format 2 does not tell what lay in the days that are gone.
            return self.record.figure is None or not self.has_lost_half
        expected = self.old.events
        if has_moved_on:
            expected = sum(count for day, count in self.old.days.items() if day > self.now.first_time // DAY)
        return self.now.events >= (1 - _MOST_STRAY_SHARE) * expected

    @property
    def has_lost_half(self) -> bool:
        return self.has_global_time and self.now.events < _LEAST_KEPT_SHARE * self.old.events

    @property
    def has_doubled(self) -> bool:
        if not self.has_global_time or self.now.first_time < self.old.first_time:
            return False
        return (~self.is_new).sum() > _MOST_GROWTH * self.old.events

    def has_other_ids(self, known_ids: pa.Array) -> bool:
        """Whether the events that the version has learnt from are now of other items than the `known_ids`."""
        places = np.flatnonzero(~self.is_new & (self.log.times >= self.old.first_time))
        # A model that was judged on a few strays may know little but their items.
        if not (len(places) and len(known_ids)) or self.record.figure is None:
            return False
        newest = places[np.argsort(self.log.times[places], kind="stable")[-_LOOKED_UP_EVENTS:]]
        sessions = self.log.all_sessions
        # An item that is only ever clicked alone is in no model.
        newest = newest[sessions.lengths[sessions.owners[newest]] > 1]
        is_known = indices_in(known_ids, sessions.ids)[sessions.items[newest]] != UNKNOWN
        return is_known.sum() < _LEAST_KNOWN_SHARE * len(is_known)
