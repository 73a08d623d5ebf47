"""Goes through a log's new events a day at a time, and through the spans that were set aside before."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfseq.data.sessions import scrambled
from tfseq.data.times import DAY, FIRST_CLOCK_TIME, readable
from tfseq.screening.damage import copied_events, damage_of
from tfseq.screening.leaps import leap_in
from tfseq.screening.stretch import Site, Stretch
from tfseq.screening.trail import Trail

# Quiet days are judged together until they have so many events.
_LEAST_EVENTS = 250
# A large day is judged in parts too, so that some bad hours cannot hide among good ones.
_PARTS_OF_A_DAY = 4
_LEAST_PART_EVENTS = 1000
_PAST_EVENTS = 3_000_000
_FINGERPRINT_BITS = 32


@dataclass(frozen=True)
class Span:
    """Events that are set aside: all from the time `first` to the time `last`, in microseconds."""

    first: int
    last: int
    reason: str = ""
    events: int = 0
    fingerprint: int = 0  # changes when its events do
    is_leap: bool = False

    def __str__(self) -> str:
        return f"{self.events:,} events from {readable(self.first)} to {readable(self.last)}: {self.reason}"


def is_within(spans: Sequence[Span], times: np.ndarray) -> np.ndarray:
    """[times] whether each of `times`, in microseconds, lies in any of the `spans`."""
    found = np.zeros(len(times), bool)
    for span in spans:
        found |= (span.first <= times) & (times <= span.last)
    return found


def suspect_spans(
    log: Trail, ids: pa.Array, after: int, earlier: Sequence[Span], site: Site, late_days: Sequence[int] = ()
) -> list[Span]:
    """The spans to set aside, oldest first.

    Args:
        log: all events, old and new.
        ids: the raw ids that the items of `log` index.
        after: events up to this time have been judged, and are sound unless they lie in the `earlier` spans.
        earlier: the spans that earlier runs set aside. They are judged again.
        site: what is known apart from the events.
        late_days: those before `after` whose events have only come now, by days since 1970.
    """
    late = [Span(day * DAY, (day + 1) * DAY - 1) for day in late_days]
    leaps = _leap_spans(log, ids, after, earlier, late)
    log = log.take(~is_within(leaps, log.times))
    suspect: list[Span] = []
    for first, last in _days_to_judge(log.times, after, [*earlier, *late]):
        events = log.between(first, last)
        past = log.take((log.times < first) & ~is_within(suspect, log.times)).newest(_PAST_EVENTS)
        reason = _damage(Stretch(events, past, site))
        if reason:
            suspect.append(Span(first, last, reason, len(events), _fingerprint(events, ids)))
    return suspect + leaps


def _leap_spans(log: Trail, ids: pa.Array, after: int, earlier: Sequence[Span], late: Sequence[Span]) -> list[Span]:
    """One or none."""
    arrived = log.times[(log.times > after) | is_within(late, log.times)]
    doubted = log.times[is_within([span for span in earlier if span.is_leap], log.times)]
    leap = leap_in(log.times, after, arrived, doubted)
    if leap is None:
        return []
    first, gap = leap
    events = log.take(log.times >= first)
    reason = f"they come {gap / DAY:,.1f} days after the others, as if their clock were wrong"
    return [Span(first, int(events.times.max()), reason, len(events), _fingerprint(events, ids), is_leap=True)]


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


def _damage(day: Stretch) -> str | None:
    for stretch in (day, *_parts_of(day)):
        reason = damage_of(stretch)
        if reason:
            return reason
    return copied_events(day)


def _parts_of(day: Stretch) -> Iterator[Stretch]:
    times = day.events.times
    count = min(len(times) // _LEAST_PART_EVENTS, _PARTS_OF_A_DAY)
    starts = np.unique(np.sort(times)[np.arange(count) * len(times) // max(count, 1)])
    if len(starts) < 2:
        return
    for first, last in zip(starts, [*(starts[1:] - 1), times.max()], strict=True):
        yield Stretch(day.events.between(first, last), day.past, day.site, whole=day)


def _fingerprint(events: Trail, ids: pa.Array) -> int:
    """It follows from the ids and times alone, whatever their order in the log."""
    items, numbers = np.unique(events.items, return_inverse=True)
    checksums = np.array([zlib.crc32(item.encode()) for item in ids.take(items).to_pylist()], np.uint64)
    total = scrambled(scrambled(checksums)[numbers] + events.times.astype(np.uint64)).sum()
    return int(total) % 2**_FINGERPRINT_BITS
