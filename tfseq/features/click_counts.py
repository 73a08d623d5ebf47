"""What the newest clicks of a log say about each item, and about the items that are clicked near it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tfseq.data.sessions import Sessions, offsets_of
from tfseq.features.events import type_numbers

COUNTED_CLICKS = 2_000_000
_NEIGHBOURS = 100
_FURTHEST = 10
# Pairs are counted for a few items at a time. All at once would take a gigabyte.
_CLICKS_AT_ONCE = 50_000
# Ages are shares of the counted clicks, so that a log needs no clock.
_POPULARITY_DECAYS = (np.inf, 0.2, 0.04, 0.008)
_LATELY = 0.12
# Added to an age under its logarithm.
_LEAST_AGE = 0.002
# Added to a count that divides, so that a rare item's shares stay small.
PRIOR_CLICKS = 3

ITEM_COLUMNS = (
    *(f"clicks_{decay}" for decay in _POPULARITY_DECAYS),
    *("repeated", "opens", "closes", "session_length", "last_age", "first_age"),
)
PAIR_COLUMNS = ("next", "after", "after_lately", "previous", "before", "before_lately")
# What each of those counts for when an item's strongest neighbours are chosen.
_STRENGTHS = np.array([0, 1, 3, 0, 1, 3], np.float32)


def type_columns(type_count: int) -> list[str]:
    """For each type, an item's events of it, and the share of those that its history had had already."""
    return [f"item_type_{number}_{name}" for number in range(1, 1 + type_count) for name in ("events", "again")]


class _Pairs(NamedTuple):
    """Ordered pairs of items that were clicked near each other, sorted by their first."""

    owners: np.ndarray  # [pairs]
    neighbours: np.ndarray  # [pairs]
    sums: np.ndarray  # [pairs, PAIR_COLUMNS]


@dataclass(frozen=True)
class ClickCounts:
    clicks: np.ndarray  # [items]
    item_columns: np.ndarray  # [items, ITEM_COLUMNS]
    type_columns: np.ndarray  # [items, `type_columns`]
    offsets: np.ndarray  # [items + 1] where each item's pairs start
    neighbours: np.ndarray  # [pairs] the other item
    shares: np.ndarray  # [pairs, PAIR_COLUMNS] of the item's own clicks

    @classmethod
    def of(cls, sessions: Sessions, type_names: Sequence[str] = ()) -> Self:
        """Of `sessions` without unknown items, for a model with these types."""
        ages = _ages(sessions)
        clicks = np.bincount(sessions.items, minlength=len(sessions.ids))
        parts = [_strongest(pairs) for pairs in _pairs(sessions, ages)]
        pairs = _Pairs(*map(np.concatenate, zip(*parts, strict=True)))
        return cls(
            clicks=clicks,
            item_columns=_item_columns(sessions, ages, clicks),
            type_columns=_type_columns(sessions, type_names),
            offsets=offsets_of(np.bincount(pairs.owners, minlength=len(clicks))).astype(np.int32),
            neighbours=pairs.neighbours.astype(np.int32),
            shares=(pairs.sums / (clicks[pairs.owners, None] + PRIOR_CLICKS)).astype(np.float32),
        )

    @cached_property
    def roots(self) -> np.ndarray:
        """[items] what a cosine of counts divides by."""
        return np.sqrt(self.clicks + PRIOR_CLICKS).astype(np.float32)


def _ages(sessions: Sessions) -> np.ndarray:
    """[events] the share of the events that came after each. Sessions lie in order, but users' histories overlap."""
    places = np.arange(len(sessions.items))
    if sessions.visits is not None and sessions.times is not None:
        places = np.searchsorted(np.sort(sessions.times), sessions.times)
    return 1 - (places + 1) / len(places)


def _rates(items: np.ndarray, values: np.ndarray, item_count: int) -> np.ndarray:
    """[items] the mean of each one's `values` [events], drawn towards the mean of all."""
    prior = PRIOR_CLICKS * values.sum() / max(len(values), 1)
    return (np.bincount(items, values, item_count) + prior) / (np.bincount(items, None, item_count) + PRIOR_CLICKS)


def _item_columns(sessions: Sessions, ages: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    items = sessions.items
    lengths = sessions.lengths[sessions.owners]
    popularity = [np.log1p(np.bincount(items, np.exp(-ages / decay), len(clicks))) for decay in _POPULARITY_DECAYS]
    rated = (sessions.is_repeat(), sessions.positions == 0, sessions.positions == lengths - 1, np.log(lengths))
    last_age = np.ones(len(clicks))
    np.minimum.at(last_age, items, ages)
    first_age = last_age.copy()
    np.maximum.at(first_age, items, ages)
    columns = [
        *popularity,
        *(_rates(items, values, len(clicks)) for values in rated),
        np.log(last_age + _LEAST_AGE),
        np.log(first_age + _LEAST_AGE),
    ]
    return np.stack(columns, axis=1).astype(np.float32)


def _type_columns(sessions: Sessions, type_names: Sequence[str]) -> np.ndarray:
    item_count = len(sessions.ids)
    types = type_numbers(sessions, type_names)
    columns = []
    for number in range(1, 1 + len(type_names)):
        of_type = sessions.filter_events(types == number)
        columns.append(np.log1p(np.bincount(of_type.items, minlength=item_count)))
        columns.append(_rates(of_type.items, of_type.is_repeat(), item_count))
    return np.array(columns, np.float32).reshape(-1, item_count).T


def _pairs(sessions: Sessions, ages: np.ndarray) -> Iterator[_Pairs]:
    """All the pairs of a few items at a time."""
    items = sessions.items.astype(np.int64)
    item_count = len(sessions.ids)
    recency = np.exp(-ages / _LATELY)
    # By direction, how many clicks of its session lie on that side of each.
    room = {1: sessions.lengths[sessions.owners] - 1 - sessions.positions, -1: sessions.positions}
    by_item = np.argsort(items, kind="stable")
    part_starts = np.unique(np.searchsorted(items[by_item], items[by_item[::_CLICKS_AT_ONCE]]))
    for events in np.split(by_item, part_starts[1:]):
        by_step = {way * gap: events[room[way][events] >= gap] for way in room for gap in range(1, _FURTHEST + 1)}
        own = np.concatenate(list(by_step.values()))
        steps = np.repeat(list(by_step), [len(run) for run in by_step.values()])
        keys, pair_numbers = np.unique(items[own] * item_count + items[own + steps], return_inverse=True)
        # Each pair has a row for the clicks after, and one for those before.
        rows = 2 * pair_numbers + (steps < 0)
        gaps = np.abs(steps)
        weights = (gaps == 1, gaps**-0.5, recency[own + np.maximum(steps, 0)] / gaps)
        sums = np.stack([np.bincount(rows, each, 2 * len(keys)) for each in weights], axis=1, dtype=np.float32)
        yield _Pairs(keys // item_count, keys % item_count, sums.reshape(-1, len(PAIR_COLUMNS)))


def _strongest(pairs: _Pairs) -> _Pairs:
    strengths = (pairs.sums @ _STRENGTHS).astype(np.float64)
    # One key sorts by owner and then by falling strength, several times as fast as two keys do.
    order = np.argsort(pairs.owners + 1 / (2 + strengths), kind="stable")
    places_among_own = np.arange(len(order)) - np.searchsorted(pairs.owners, pairs.owners)
    kept = order[places_among_own < _NEIGHBOURS]
    return _Pairs(*(part[kept] for part in pairs))
