"""When each read took place, and when each article came out and expires."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfseq.data.catalogue import Catalogue
from tfseq.data.sessions import Sessions
from tfseq.data.times import MICROSECONDS
from tfseq.errors import InputError

HOUR = 3600.0
_USUAL_LIVE_SECONDS = 48 * HOUR
# Articles stay live for longer than usual if it takes that to cover this share of the reads.
_COVERED_READ_SHARE = 0.9
# A log without a clock is spread over this long, so that the counters' decay rates span it and nothing expires.
_CLOCKLESS_SECONDS = 16 * HOUR
_MOMENT = 1e-3
# An old log that is replayed is taken to lag this far behind its site.
_REPLAY_LAG = HOUR
# So many reads must agree that it is later than the wall clock says.
_LEAST_WITNESSES = 50
# More reads before their articles' publication than this are no previews.
_MOST_EARLY_READS = 0.05
# A version knows of no read of a new article until the next refresh, which is taken to be so far off.
_USUAL_REFRESH_SECONDS = 600.0


class LiveArticles(NamedTuple):
    """At each moment, the live articles are `by_age[start:end]`."""

    by_age: np.ndarray  # [articles] the oldest first
    starts: np.ndarray  # the shape of the moments
    ends: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Clock:
    """All times here are Unix seconds, or made-up ones if the reads have no real times.

    Args:
        reads: whose items are indices into `articles`.
        live_hours: how long an article stays live. Left out, the reads decide.
    """

    reads: Sessions
    articles: Catalogue
    live_hours: float | None

    @cached_property
    def seconds(self) -> np.ndarray:
        """[reads] when each took place. Without a clock, reads are taken to be evenly spread."""
        reads = self.reads
        if reads.times is None:
            return _CLOCKLESS_SECONDS * (reads.positions + 0.5) / reads.lengths[reads.owners]
        if reads.has_clock:
            return reads.times / MICROSECONDS
        earlier_reads = np.searchsorted(np.sort(reads.times), reads.times)
        return _CLOCKLESS_SECONDS * (earlier_reads + 0.5) / len(reads.times)

    @cached_property
    def now(self) -> float:
        """Just after the newest read."""
        return float(self.seconds.max()) + _MOMENT

    def date(self) -> str | None:
        """Of the newest read."""
        if not self.reads.has_clock:
            return None
        return datetime.fromtimestamp(self.now, UTC).isoformat(timespec="seconds")

    @cached_property
    def first_reads(self) -> np.ndarray:
        """[articles] when each was first read; infinite if it never was."""
        first_reads = np.full(len(self.articles), np.inf)
        np.minimum.at(first_reads, self.reads.items, self.seconds)
        return first_reads

    @cached_property
    def early_share(self) -> float:
        """The share of the reads that go to articles which nobody had read one usual refresh before."""
        # At the start of a log every article looks new.
        is_counted = self.seconds >= np.median(self.seconds)
        waits = self.seconds[is_counted] - self.first_reads[self.reads.items[is_counted]]
        return float(np.mean(waits <= _USUAL_REFRESH_SECONDS))

    @cached_property
    def came_out(self) -> np.ndarray:
        """[articles] when each came out. A first read stands in only where no publication time is given."""
        items = self.reads.items
        first_reads = self.first_reads
        if not self.reads.has_clock:
            # Dates cannot be placed among such reads, but an unread article of the last days is newer than them all.
            return np.where(np.isinf(first_reads) & self._has_just_come_out, self.seconds.max(), first_reads)
        published = self.articles.published
        scheduled = self.articles.scheduled
        # Of two times, the later is an edit's if the article was read in between. Otherwise it was postponed.
        is_between = (published[items] <= self.seconds) & (self.seconds < scheduled[items])
        was_edited = np.bincount(items[is_between], minlength=len(self.articles)) > 0
        return np.select([np.isinf(published), was_edited], [first_reads, published], scheduled)

    @cached_property
    def is_withheld(self) -> np.ndarray:
        """[articles] whether its publication time is yet to come.

        Logs lag, so the wall clock counts too. It does not bring out what is already too old by it, so that an old
        log replays as it happened.
        """
        scheduled = self.articles.scheduled
        wall_clock = time.time()
        log_clock = self.now if self.reads.has_clock else wall_clock
        if log_clock > wall_clock:
            # A site may log local times. But a few fast clocks must not bring an article out.
            witnesses = min(_LEAST_WITNESSES, (len(self.seconds) + 1) // 2)
            log_clock = max(wall_clock, np.partition(self.seconds, -witnesses)[-witnesses])
        is_due = scheduled <= max(log_clock, min(log_clock + _REPLAY_LAG, wall_clock))
        return np.isfinite(scheduled) & ~is_due & ~self._has_just_come_out

    @cached_property
    def _has_just_come_out(self) -> np.ndarray:
        """[articles] by the wall clock."""
        ages = time.time() - self.articles.scheduled
        return (ages >= 0) & (ages <= _USUAL_LIVE_SECONDS)

    @cached_property
    def live_seconds(self) -> float:
        """How long an article stays live."""
        if not self.reads.has_clock:
            return np.inf
        if self.live_hours:
            return self.live_hours * HOUR
        ages_when_read = self.seconds - self.came_out[self.reads.items]
        return max(_USUAL_LIVE_SECONDS, float(np.quantile(ages_when_read, _COVERED_READ_SHARE)))

    @cached_property
    def born(self) -> np.ndarray:
        """[articles] when each was published or first read; infinite if that is not known or yet to come."""
        is_out = np.isfinite(self.came_out) & ~self.is_withheld
        return np.where(is_out, np.minimum(self.came_out, self.seconds.max()), np.inf)

    def live_at(self, moments: np.ndarray) -> LiveArticles:
        """The articles that were live at each of `moments`, an array of any shape."""
        by_age = np.argsort(self.born, kind="stable")
        born = self.born[by_age]
        return LiveArticles(by_age, np.searchsorted(born, moments - self.live_seconds), np.searchsorted(born, moments))

    def is_live_now(self) -> np.ndarray:
        """[articles] whether it is live at the newest read. Without a clock nothing expires."""
        if not self.reads.has_clock:
            return ~self.is_withheld
        return (self.now - self.live_seconds <= self.born) & (self.born < self.now)

    def check_some_are_live(self) -> None:
        if self.reads.has_clock and not self.is_live_now().any():
            raise InputError(
                f"no article is live at the newest read, of {self.date()}. Check that time, add the newest "
                "articles, or raise data.live_hours."
            )

    def notes(self) -> list[str]:
        """What the times lack, and what is done about it."""
        if not self.reads.has_clock:
            return ["the log has no clock: reads are taken to be evenly spread, and no article expires"]
        notes = []
        undated = int(np.isinf(self.articles.published).sum())
        if undated:
            notes.append(f"{undated:,} articles have no publication time: each counts from its first read")
        early = np.mean(self.seconds < self.came_out[self.reads.items])
        if early > _MOST_EARLY_READS:
            notes.append(f"{early:.0%} of the reads come before their article's publication time: check the time zones")
        notes.append(f"an article is live for {self.live_seconds / HOUR:,.0f} hours")
        return notes
