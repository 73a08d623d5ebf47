"""Finds the copies in a log whose times are so coarse that equal rows can also be separate clicks."""

import re
from collections.abc import Sequence

import numpy as np

from tfseq.data.sessions import Sessions, equals_before
from tfseq.data.times import DAY

# Fewer events can all be repeated by chance.
_LEAST_REPEATED_EVENTS = 5
_DEED = re.compile("cart|basket|bag|wish|checkout|purchas|transaction|order|buy|bought|sale")


def deed_numbers(type_names: Sequence[str]) -> np.ndarray:
    """[types] a number of its own for each step of buying, and 0 for the others.

    Two types may record one click, such as a click and a watch. A purchase is never a copy of its item's view.
    """
    is_deed = np.array([bool(_DEED.search(name)) for name in type_names], bool)
    return np.where(is_deed, np.cumsum(is_deed), 0)


def is_copy_in_coarse_log(
    sessions: Sessions, times: np.ndarray, types: np.ndarray | None, deeds: np.ndarray
) -> np.ndarray:
    """[events] whether each is another type's record of the same click, or came with a second load of its day.

    Args:
        times: [events] microseconds, ascending in each session.
        types: [events] a number for each one's type, or None if types tell nothing.
        deeds: [types] as `deed_numbers` gives them.
    """
    is_new_moment = np.append(True, np.diff(times) != 0) | (sessions.positions == 0)
    groups = _numbered(np.cumsum(is_new_moment), sessions.items)  # equal in session, time and item
    is_copy = np.zeros(len(times), bool)
    if types is not None:
        groups = _numbered(groups, deeds[types])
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
