"""Tells a clock that has leapt ahead from a site that was down, where too many events are affected to be strays."""

import time

import numpy as np

from tfseq.data.times import DAY, FIRST_CLOCK_TIME, MICROSECONDS

# A gap counts if it is this long, and so many times as long as the usual ones of the days before it.
_LEAST_GAP = DAY // 2
_LEAST_GAP_FACTOR = 2
_USUAL_DAYS = 28
# Up to this, a gap with nothing else against it is taken for an outage.
_LONGEST_OUTAGE = 7 * DAY
# The events after a gap are believed once they have gone on for so long, or if they end this near to the wall clock.
_PROBATION = 3 * DAY
_NEAR_THE_PRESENT = 2 * DAY


def leap_in(times: np.ndarray, known_end: int, arrived: np.ndarray, doubted: np.ndarray) -> tuple[int, int] | None:
    """The first time after a leap and the gap before it, if the log ends with one. All are in microseconds.

    Args:
        times: [events] in any order.
        known_end: the last time that has been learnt from, which the log may no longer reach back to.
        arrived: the times that are new to the log. If the traffic goes on before a gap, it was no outage.
        doubted: the times that an earlier run took for a leap.
    """
    ordered = np.sort(np.append(times, min(known_end, times.min())))
    end = ordered[-1]
    if ordered[0] < FIRST_CLOCK_TIME or abs(end - time.time() * MICROSECONDS) <= _NEAR_THE_PRESENT:
        return None
    gaps = np.diff(ordered)
    for place in np.flatnonzero((gaps > _LEAST_GAP) & (ordered[1:] > end - _PROBATION)):
        before = ordered[place]
        first = ordered[place + 1]
        gap = gaps[place]
        usual_gaps = gaps[np.searchsorted(ordered, before - _USUAL_DAYS * DAY) : place]
        # The longest does not count: it may be the hole that the leapt events have left.
        if gap <= _LEAST_GAP_FACTOR * np.sort(usual_gaps)[:-1].max(initial=0):
            continue
        is_unproven = first > known_end and gap > _LONGEST_OUTAGE
        if is_unproven or (arrived == before).any() or (doubted >= first).any():
            return int(first), int(gap)
    return None
