"""What the newest clicks of a log say about each item, and about the items that are clicked near it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfseq.data.sessions import Sessions, offsets_of

COUNTED_CLICKS = 2_000_000
_NEIGHBOURS = 100
_FURTHEST = 10
# Pairs are counted for a few items at a time. All at once would take a gigabyte.
_CLICKS_AT_ONCE = 50_000
# Ages are shares of the counted clicks, so that a log needs no clock.
_POPULARITY_DECAYS = (np.inf, 0.2, 0.04, 0.008)
_LATELY = 0.12
# Added to a count that divides, so that a rare item's shares stay small.
PRIOR_CLICKS = 3

ITEM_COLUMNS = (
    *(f"clicks_{decay}" for decay in _POPULARITY_DECAYS),
    *("repeated", "opens", "closes", "session_length", "last_age", "first_age"),
)
PAIR_COLUMNS = ("next", "after", "after_lately", "previous", "before", "before_lately")


@dataclass(frozen=True)
class ClickCounts:
    clicks: np.ndarray  # [items]
    item_columns: np.ndarray  # [items, ITEM_COLUMNS]
    offsets: np.ndarray  # [items + 1] where each item's pairs start
    neighbours: np.ndarray  # [pairs] the other item
    shares: np.ndarray  # [pairs, PAIR_COLUMNS] of the item's own clicks

    @classmethod
    def of(cls, sessions: Sessions) -> Self:
        """Of sessions without unknown items."""
        ages = 1 - np.arange(1, len(sessions.items) + 1) / len(sessions.items)
        clicks = np.bincount(sessions.items, minlength=len(sessions.ids))
        owners, neighbours, sums = map(
            np.concatenate, zip(*itertools.starmap(_strongest, _pairs(sessions, ages)), strict=True)
        )
        offsets = offsets_of(np.bincount(owners, minlength=len(clicks))).astype(np.int32)
        shares = (sums / (clicks[owners, None] + PRIOR_CLICKS)).astype(np.float32)
        return cls(clicks, _item_columns(sessions, ages, clicks), offsets, neighbours.astype(np.int32), shares)


def _item_columns(sessions: Sessions, ages: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    items, lengths = sessions.items, sessions.lengths[sessions.owners]

    def summed(weights: np.ndarray) -> np.ndarray:
        return np.bincount(items, weights, len(clicks))

    rated = (sessions.is_repeat(), sessions.positions == 0, sessions.positions == lengths - 1, np.log(lengths))
    last_age, first_age = np.ones(len(clicks)), np.zeros(len(clicks))
    np.minimum.at(last_age, items, ages)
    np.maximum.at(first_age, items, ages)
    columns = [
        *(np.log1p(summed(np.exp(-ages / decay))) for decay in _POPULARITY_DECAYS),
        *(
            (summed(values) + PRIOR_CLICKS * values.sum() / max(len(values), 1)) / (clicks + PRIOR_CLICKS)
            for values in rated
        ),
        *(np.log(age + 0.002) for age in (last_age, np.maximum(first_age, last_age))),
    ]
    return np.stack(columns, 1).astype(np.float32)


def _pairs(sessions: Sessions, ages: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each ordered pair of items that were clicked near each other, sorted, with its sums [pairs, PAIR_COLUMNS]."""
    items, count = sessions.items.astype(np.int64), len(sessions.ids)
    room = {1: sessions.lengths[sessions.owners] - 1 - sessions.positions, -1: sessions.positions}
    by_item, recency = np.argsort(items, kind="stable"), np.exp(-ages / _LATELY)
    firsts = np.unique(np.searchsorted(items[by_item], items[by_item[::_CLICKS_AT_ONCE]]))
    for events in np.split(by_item, firsts[1:]):
        runs = [(way * gap, events[room[way][events] >= gap]) for way in room for gap in range(1, _FURTHEST + 1)]
        own, steps = np.concatenate([run for _, run in runs]), np.concatenate([np.full(len(r), s) for s, r in runs])
        distinct, places = np.unique(items[own] * count + items[own + steps], return_inverse=True)
        gaps, places = np.abs(steps), 2 * places + (steps < 0)
        weights = (gaps == 1, gaps**-0.5, recency[own + np.maximum(steps, 0)] / gaps)
        sums = np.stack([np.bincount(places, each, 2 * len(distinct)) for each in weights], 1, dtype=np.float32)
        yield distinct // count, distinct % count, sums.reshape(-1, len(PAIR_COLUMNS))


def _strongest(owners: np.ndarray, neighbours: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, ...]:
    strength = sums @ np.array([0, 1, 3] * 2, np.float32)
    order = np.argsort(owners + 1 / (2 + strength.astype(np.float64)), kind="stable")
    kept = order[np.arange(len(owners)) - np.searchsorted(owners, owners) < _NEIGHBOURS]
    return owners[kept], neighbours[kept], sums[kept]
