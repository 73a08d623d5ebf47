"""Finds where the bulk of a log begins and ends. Events outside it come from wrong clocks, and are called strays."""

import time

import numpy as np

from tfseq.data.times import DAY, FIRST_CLOCK_TIME, MICROSECONDS

_HOUR = DAY // 24
# At either end, so many events can be strays. More of them are part of the log, for the screening to judge.
_MOST_STRAY_SHARE = 0.05
_MOST_STRAYS_OF_A_SMALL_LOG = 3
# A shorter gap can be a season in which the site was closed.
_LONGEST_PAUSE = 183 * DAY
# A local time that names no zone can be 14 hours ahead of UTC.
_MOST_AHEAD_OF_NOW = 15 * _HOUR

_USUAL_DAYS = 14
# The bulk goes on while events come at this share of the rate that is usual for the time of day.
_LEAST_RATE = 1 / 20
# However long a pause was, the bulk goes on after it once this share of a usual day's events has come.
_DAY_SHARE_AFTER_A_PAUSE = 1 / 4
# So many events may be missing by chance.
_CHANCE_SHORTFALL = 1
# A share of the traffic is expected evenly, also in the hours that have had none so far.
_EVEN_SHARE = 0.1
# Clocks differ by this much, and so do the ends of the last sessions.
_CLOCK_SKEW = 15 * 60 * MICROSECONDS


def is_in_bulk(times: np.ndarray) -> np.ndarray:
    """Whether each event lies in the log's bulk.

    Args:
        times: [events] microseconds, in any order.
    """
    ordered = _without_far_ends(_without_the_future(np.sort(times)))
    end = _end_of_steady_traffic(ordered) if ordered[0] >= FIRST_CLOCK_TIME else ordered[-1]
    return (ordered[0] <= times) & (times <= end)


def _most_strays(event_count: int) -> int:
    allowed = max(int(_MOST_STRAY_SHARE * event_count), _MOST_STRAYS_OF_A_SMALL_LOG)
    return min(allowed, event_count // 4)


def _without_the_future(times: np.ndarray) -> np.ndarray:
    """However many they are, events cannot have happened yet. A log that is mostly in the future is made up."""
    count = np.searchsorted(times, int(time.time() * MICROSECONDS) + _MOST_AHEAD_OF_NOW)
    return times[:count] if count >= len(times) / 2 else times


def _without_far_ends(times: np.ndarray) -> np.ndarray:
    """Leaves out the few events that lie further from the rest than the rest is long, such as those of 1970."""
    most = _most_strays(len(times))
    core_end = len(times) - most
    longest_gap = max(_LONGEST_PAUSE, times[core_end - 1] - times[most])
    early_gaps = np.flatnonzero(np.diff(times[: most + 1]) > longest_gap)
    late_gaps = np.flatnonzero(np.diff(times[core_end - 1 :]) > longest_gap)
    start = early_gaps.max(initial=-1) + 1
    end = core_end + late_gaps.min(initial=most)
    return times[start:end]


def _end_of_steady_traffic(times: np.ndarray) -> int:
    """The last moment up to which events keep coming at a small share of their usual rate.

    Each event earns one point, and each gap costs the events that were due in it. The bulk ends at the best total.
    """
    core_end = len(times) - _most_strays(len(times))
    tail = times[core_end - 1 :]
    usual = times[np.searchsorted(times, tail[0] - _USUAL_DAYS * DAY, side="right") : core_end]
    day_sizes = np.bincount((tail[0] - usual) // DAY)
    usual_day_size = np.median(day_sizes[day_sizes > 0])

    days_of_traffic = np.diff(_days_of_traffic_until(tail, usual))
    costs = usual_day_size * np.minimum(_LEAST_RATE * days_of_traffic, _DAY_SHARE_AFTER_A_PAUSE)
    totals = np.append(0, np.cumsum(1 - costs))
    last = np.flatnonzero(totals >= totals.max() - _CHANCE_SHORTFALL)[-1]

    gaps = np.diff(usual)
    # In a log of whole days, the next day is as near as a time can be.
    resolution = gaps[gaps > 0].min(initial=DAY)
    return tail[last] + max(_CLOCK_SKEW, resolution)


def _days_of_traffic_until(moments: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Each moment on a clock that runs with the `usual` times' traffic: fast at midday, slow at night."""
    hourly_shares = np.bincount(usual % DAY // _HOUR, minlength=24) / len(usual)
    hourly_shares = (1 - _EVEN_SHARE) * hourly_shares + _EVEN_SHARE / 24
    shares_by_hour = np.append(0, np.cumsum(hourly_shares))
    return moments // DAY + np.interp(moments % DAY / _HOUR, np.arange(25), shares_by_hour)
