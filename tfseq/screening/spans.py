"""Goes through a log's new events a day at a time, and through the spans that were set aside before."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfseq.data.strays import LONGEST_PAUSE
from tfseq.data.times import DAY, FIRST_CLOCK_TIME, readable
from tfseq.screening.damage import Site, Stretch, copied_events, damage_of
from tfseq.screening.trail import Trail

# Quiet days are judged together until they have so many events.
_LEAST_EVENTS = 250
# A large day is judged in parts too, so that some bad hours cannot hide among good ones.
_PARTS_OF_A_DAY = 4
_LEAST_PART_EVENTS = 1000
_PAST_EVENTS = 3_000_000
# After a leap of the clock, events are believed once they have gone on for so long.
_PROBATION = 3 * DAY
_FINGERPRINTED_EVENTS = 1000


@dataclass(frozen=True)
class Span:
    """Events that are set aside: all from the time `first` to the time `last`, in microseconds."""

    first: int
    last: int
    reason: str = ""
    events: int = 0
    fingerprint: int = 0  # changes when its events do

    def __str__(self) -> str:
        return f"{self.events:,} events from {readable(self.first)} to {readable(self.last)}: {self.reason}"


def is_within(spans: Sequence[Span], times: np.ndarray) -> np.ndarray:
    found = np.zeros(len(times), bool)
    for span in spans:
        found |= (span.first <= times) & (times <= span.last)
    return found


def suspect_spans(log: Trail, ids: pa.Array, after: int, earlier: Sequence[Span], site: Site) -> list[Span]:
    """The spans to set aside, oldest first.

    Args:
        ids: the raw ids that the items of `log` index.
        after: events up to this time have been judged, and are sound unless they lie in the `earlier` spans.
    """
    suspect: list[Span] = []
    for first, last in _days_to_judge(log.times, after, earlier):
        events = log.between(first, last)
        past = log.take((log.times < first) & ~is_within(suspect, log.times)).newest(_PAST_EVENTS)
        sound_until = past.times.max() if len(past) else after
        if reason := _leap(sound_until, first, log.times.max()) or _damage(Stretch(events, past, site)):
            suspect.append(Span(first, last, reason, len(events), _fingerprint(events, ids)))
    return suspect


def _days_to_judge(times: np.ndarray, after: int, earlier: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """The first and last time of each. None runs across the edge of an earlier span, or across a day without events."""
    due = np.sort(times[(times > after) | is_within(earlier, times)])
    if not len(due):
        return
    edges = np.sort([after + 1, *(span.first for span in earlier), *(span.last + 1 for span in earlier)])
    is_start = np.diff(np.searchsorted(edges, due, side="right")) > 0
    is_start |= (np.diff(due) > DAY) & (due[0] >= FIRST_CLOCK_TIME)
    for run in np.split(due, np.flatnonzero(is_start) + 1):
        duration = int(run[-1] - run[0])
        days = round(duration / DAY) if run[0] >= FIRST_CLOCK_TIME else 1
        count = max(min(days, len(run) // _LEAST_EVENTS), 1)
        starts = run[0] + np.arange(1, count) * (duration // count)
        yield from ((int(day[0]), int(day[-1])) for day in np.split(run, np.searchsorted(run, starts)) if len(day))


def _leap(sound_until: int, first: int, log_end: int) -> str | None:
    if first < FIRST_CLOCK_TIME or first - sound_until <= LONGEST_PAUSE or log_end - first >= _PROBATION:
        return None
    return f"they come {(first - sound_until) // DAY:,} days after the others, as if their clock were wrong"


def _damage(day: Stretch) -> str | None:
    for stretch in (day, *_parts_of(day)):
        if reason := damage_of(stretch):
            return reason
    return copied_events(day)


def _parts_of(day: Stretch) -> Iterator[Stretch]:
    times = day.events.times
    count = min(len(times) // _LEAST_PART_EVENTS, _PARTS_OF_A_DAY)
    starts = np.unique(np.sort(times)[np.arange(count) * len(times) // max(count, 1)])
    if len(starts) < 2:
        return
    for first, last in zip(starts, [*(starts[1:] - 1), times.max()], strict=True):
        yield Stretch(day.events.between(first, last), day.past, day.site)


def _fingerprint(events: Trail, ids: pa.Array) -> int:
    some = ids.take(events.items[:: len(events) // _FINGERPRINTED_EVENTS + 1])
    return zlib.crc32("\t".join(some.to_pylist()).encode())
