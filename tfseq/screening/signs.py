"""What can be measured on a stretch of events to see whether it is sound. No sign needs a model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfseq.data.sessions import scrambled
from tfseq.screening.trail import Trail

_SHUFFLES = 3
# A click this many steps after one on the same item is a return to it.
_RETURN_STEPS = (1, 2, 3)
# Added to counts that are divided, so that one chance meeting of two rare items weighs little.
_PRIOR_COUNT = 0.5
# An item surges if it has this many times the clicks that its past would give it, beyond chance.
_SURGE_FACTOR = 1.5
_SURGE_DEVIATIONS = 3
_COPIED_CLICKS = 3
# A step's key holds its two item indices side by side, each in so many bits.
_ITEM_BITS = 32


@dataclass(frozen=True)
class Sign:
    """A mean over some cases. `spread` is the standard deviation that chance gives to one case."""

    value: float = 0.0
    spread: float = 0.0
    cases: int = 0

    @property
    def error(self) -> float:
        """The standard error of `value`. One more case is taken to differ, so that few cases prove nothing."""
        cases = max(self.cases, 1)
        return float(np.hypot(self.spread / cases**0.5, 1 / cases))


def coherence(events: Trail) -> Sign:
    """How much better the clicks predict each other than they do when shuffled. It grows with their number."""
    return _beyond_shuffling(events, _support_within)


def timeliness(events: Trail) -> Sign:
    """How much sooner an item is clicked by someone else than it is when the clicks are shuffled."""
    # Events of one time take their turns at random, since the order of the file means nothing.
    moments = np.argsort(np.lexsort((scrambled(np.arange(len(events))), events.times)))

    def closeness(trail: Trail) -> np.ndarray:
        order = np.argsort(trail.items.astype(np.int64) * len(trail) + moments)
        is_case = (np.diff(trail.items[order]) == 0) & (np.diff(trail.owners[order]) != 0)
        return -np.log(np.diff(moments[order])[is_case])

    return _beyond_shuffling(events, closeness)


def continuity(events: Trail, past: Trail) -> Sign:
    """How much more often than shuffled ones the steps between steady items were also taken in the `past`."""
    places = np.flatnonzero(np.isin(events.items, past.items) & ~is_surging(events, past))
    # A click that is left out ends a session, so that its neighbours make no step.
    breaks = np.cumsum(np.diff(places, prepend=0) > 1)
    steady = Trail(events.owners[places] + breaks, events.items[places], events.times[places])
    past_keys = np.sort(_step_keys(past))

    def was_taken(trail: Trail) -> np.ndarray:
        return _is_among(_step_keys(trail)[~_is_doubled(trail)], past_keys)

    return _beyond_shuffling(steady, was_taken)


def loyalty(events: Trail, past: Trail) -> Sign:
    """How much more popular than its average item the items that are clicked again were in the `past`."""
    past_items, past_counts = np.unique(past.items, return_counts=True)
    popularity = np.log(past_counts)
    is_clicked_again = np.isin(past_items, events.items)
    if not is_clicked_again.any():
        return Sign()
    lead = popularity[is_clicked_again].mean() - popularity.mean()
    return Sign(float(lead), float(popularity.std()), int(is_clicked_again.sum()))


def concentration(events: Trail, item_count: int) -> Sign:
    """The share of the clicks that so many of the most clicked items have."""
    most_clicked = np.argsort(np.bincount(events.items))[-item_count:]
    return share_of(np.isin(events.items, most_clicked))


def doubling(events: Trail) -> Sign:
    """How much more often than shuffled ones the clicks repeat the click before."""
    return _beyond_shuffling(events, _is_doubled)


def copying(events: Trail, past: Trail) -> Sign:
    """The share of short runs of clicks that the `past` holds too, with the very same pauses."""
    return share_of(_is_among(_run_keys(events), np.sort(_run_keys(past))))


def is_surging(events: Trail, past: Trail) -> np.ndarray:
    """[events] whether its item is clicked far more than in the `past`, as a new one is or one on sale."""
    counts = np.bincount(events.items, minlength=past.items.max(initial=0) + 1)
    expected = np.bincount(past.items, minlength=len(counts)) * len(events) / max(len(past), 1)
    limits = _SURGE_FACTOR * expected + _SURGE_DEVIATIONS * np.sqrt(expected + 1)
    return (counts > limits)[events.items]


def share_of(is_so: np.ndarray) -> Sign:
    """The share of the cases for which the mask `is_so` [cases] is true."""
    if not len(is_so):
        return Sign()
    return Sign(float(is_so.mean()), float(is_so.std()), len(is_so))


def _beyond_shuffling(events: Trail, score: Callable[[Trail], np.ndarray]) -> Sign:
    """The mean of `score`, which gives one number a case, less its mean on shuffled events."""
    real = score(events)
    shuffled = np.concatenate([score(events.shuffled(seed)) for seed in range(_SHUFFLES)])
    if not (len(real) and len(shuffled)):
        return Sign()
    return Sign(float(real.mean() - shuffled.mean()), float(shuffled.std()), len(real))


def _support_within(events: Trail) -> np.ndarray:
    """[steps] the log of how many other sessions take each step over how many would by chance; plus 1 for a return."""
    before, after = events.items[events.steps].T
    if not len(before):
        return np.zeros(0)
    keys, numbers = np.unique(_step_keys(events), return_inverse=True)
    owners = events.owners[events.steps[:, 0]].astype(np.int64)
    once_a_session = np.unique(owners * len(keys) + numbers) % len(keys)
    other_sessions = np.bincount(once_a_session)[numbers] - 1
    by_chance = (np.bincount(before)[before] - 1) * (np.bincount(after)[after] - 1) / len(before)
    support = np.log((other_sessions + _PRIOR_COUNT) / (by_chance + _PRIOR_COUNT))

    is_return = np.zeros(len(events), bool)
    for back in _RETURN_STEPS:
        runs = events.runs(back + 1)
        is_return[runs[:, -1]] |= events.items[runs[:, 0]] == events.items[runs[:, -1]]
    return support + is_return[events.steps[:, 1]]


def _is_doubled(events: Trail) -> np.ndarray:
    before, after = events.items[events.steps].T
    return before == after


def _step_keys(events: Trail) -> np.ndarray:
    before, after = events.items[events.steps].astype(np.int64).T
    return (before << _ITEM_BITS) | after


def _run_keys(events: Trail) -> np.ndarray:
    runs = events.runs(_COPIED_CLICKS)
    keys = np.zeros(len(runs), np.uint64)
    for column in (*events.items[runs].T, *np.diff(events.times[runs]).T):
        keys = scrambled(keys + column.astype(np.uint64))
    return keys


def _is_among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return np.searchsorted(sorted_keys, keys, side="right") > np.searchsorted(sorted_keys, keys)
