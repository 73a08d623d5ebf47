"""What the newest clicks of a log say about each item, and about the items that are clicked near it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfseq.data.sessions import Sessions, offsets_of

COUNTED_CLICKS = 2_000_000
_NEIGHBOURS = 100
_FURTHEST = 10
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
        owners, neighbours, sums = _strongest(*_pairs(sessions, ages))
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
        *((summed(values) + PRIOR_CLICKS * values.mean()) / (clicks + PRIOR_CLICKS) for values in rated),
        *(np.log(age + 0.002) for age in (last_age, np.maximum(first_age, last_age))),
    ]
    return np.stack(columns, 1).astype(np.float32)


def _pairs(sessions: Sessions, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ordered pair of items that were clicked near each other, sorted, with its sums [pairs, PAIR_COLUMNS]."""
    items, count = sessions.items.astype(np.int64), len(sessions.ids)
    keys, weights = [], []
    for gap in range(1, _FURTHEST + 1):
        later = np.flatnonzero(sessions.positions >= gap)
        distinct, places = np.unique(items[later - gap] * count + items[later], return_inverse=True)
        times, lately = (np.bincount(places, each, len(distinct)) for each in (None, np.exp(-ages[later] / _LATELY)))
        keys.append(distinct)
        weights.append(np.stack([times * (gap == 1), times / gap**0.5, lately / gap], dtype=np.float32))
    forward = np.concatenate(keys)
    distinct, places = np.unique(np.r_[forward, forward % count * count + forward // count], return_inverse=True)
    sums = [np.bincount(way, each, len(distinct)) for way in np.split(places, 2) for each in np.hstack(weights)]
    return distinct // count, distinct % count, np.stack(sums, 1, dtype=np.float32)


def _strongest(owners: np.ndarray, neighbours: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, ...]:
    strength = sums @ np.array([0, 1, 3] * 2, np.float32)
    order = np.argsort(owners + 1 / (2 + strength.astype(np.float64)), kind="stable")
    kept = order[np.arange(len(owners)) - np.searchsorted(owners, owners) < _NEIGHBOURS]
    return owners[kept], neighbours[kept], sums[kept]
