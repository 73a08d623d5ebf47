"""Finds the copies in a log whose times are so coarse that equal rows can also be separate clicks."""

import numpy as np

from tfseq.data.sessions import Sessions, equals_before
from tfseq.data.times import DAY

# Fewer events can all be repeated by chance.
_LEAST_REPEATED_EVENTS = 5


def is_copy_in_coarse_log(sessions: Sessions, times: np.ndarray, types: np.ndarray | None) -> np.ndarray:
    """[events] whether each is another type's record of the same click, or came with a second load of its day.

    Args:
        times: [events] microseconds, ascending in each session.
        types: [events] a number for each one's type, or None if types tell nothing.
    """
    is_new_moment = np.append(True, np.diff(times) != 0) | (sessions.positions == 0)
    groups = _numbered(np.cumsum(is_new_moment), sessions.items)  # equal in session, time and item
    is_copy = np.zeros(len(times), bool)
    if types is not None:
        # The second watch goes with the second click.
        turns = equals_before(_numbered(groups, types))
        is_copy = equals_before(_numbered(groups, turns)) > 0
    is_copy[~is_copy] = _is_loaded_again(groups[~is_copy], times[~is_copy] // DAY)
    return is_copy


def _is_loaded_again(groups: np.ndarray, days: np.ndarray) -> np.ndarray:
    """A day was loaded three times if each of its events is there three, six or nine times."""
    sizes = np.bincount(groups)[groups]
    turns = equals_before(groups)
    days = np.unique(days, return_inverse=True)[1]
    loads = np.zeros(days.max() + 1, int)
    np.gcd.at(loads, days, sizes)

    distinct_events = np.bincount(days[turns == 0])
    loads_of_the_log = np.gcd.reduce(loads) if distinct_events.sum() >= _LEAST_REPEATED_EVENTS else 1
    loads[distinct_events < _LEAST_REPEATED_EVENTS] = loads_of_the_log
    return turns >= sizes // loads[days]


def _numbered(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number from 0 up for each distinct pair of these numbers, none of which is negative."""
    return np.unique(first * (int(second.max()) + 1) + second, return_inverse=True)[1]
