"""From a log's sessions to the histories that a model learns from: users' visits joined, and baskets made sets."""

import zlib
from dataclasses import replace

import numpy as np

from tfseq.data.event_types import purchase_type
from tfseq.data.sessions import Sessions, scrambled
from tfseq.data.times import MICROSECONDS

_MINUTE = 60 * MICROSECONDS
# Clicks that are timed to the second seldom tie. If more of a user's events do, they are the lines of orders.
_LEAST_TIES_OF_ORDERS = 0.1
# For each history, on average.
_LEAST_LATER_BASKETS = 0.05


def histories_of(sessions: Sessions, has_own_order: bool) -> Sessions:
    """One history for each user, if `sessions` have users and a clock. Otherwise one for each session.

    Args:
        sessions: all of a log's, oldest first.
        has_own_order: whether a column of the log orders the events of one time.
    """
    if not sessions.has_clock:
        return replace(sessions, users=None)
    if sessions.users is not None:
        sessions = _joined(sessions)
    return sessions if has_own_order else _with_baskets_as_sets(sessions)


def _joined(sessions: Sessions) -> Sessions:
    joined = replace(sessions, visits=sessions.owners).joined_by_user()
    assert joined.times is not None
    # Two visits of one user may overlap, as on two devices.
    joined = joined.with_events_in(np.lexsort((joined.times, joined.owners)))
    assert joined.visits is not None
    visits = np.cumsum(np.diff(joined.visits, prepend=joined.visits[:1]) != 0)
    visits -= visits[joined.offsets[:-1]][joined.owners]
    joined = replace(joined, context=np.minimum(joined.lengths, 1), visits=visits.astype(np.int32), users=None)
    return joined.in_order_of_last_events()


def _joins_basket(sessions: Sessions) -> np.ndarray:
    """[events] whether it is a further line of the basket of the event before it. Views keep the file's order."""
    assert sessions.times is not None
    is_tied = (sessions.positions > 0) & (sessions.times == np.roll(sessions.times, 1))
    if sessions.types is not None and (len(sessions.type_names) > 1 or purchase_type(sessions.type_names)):
        commonest = np.bincount(sessions.types).argmax()
        is_view = (sessions.types == commonest) & (purchase_type([sessions.type_names[commonest]]) is None)
        return is_tied & (sessions.types == np.roll(sessions.types, 1)) & ~is_view
    is_to_the_second = (sessions.times % _MINUTE != 0).any()
    is_of_orders = sessions.visits is not None and is_to_the_second and is_tied.mean() > _LEAST_TIES_OF_ORDERS
    return is_tied if is_of_orders else np.zeros_like(is_tied)


def _with_baskets_as_sets(sessions: Sessions) -> Sessions:
    """Puts the lines of each basket into an order that follows from their ids and time, and not from the file."""
    assert sessions.times is not None
    joins_basket = _joins_basket(sessions)
    if not joins_basket.any():
        return sessions
    baskets = np.cumsum(~joins_basket, dtype=np.int32)
    lines = np.flatnonzero(joins_basket | np.roll(joins_basket, -1))
    id_hashes = np.array([zlib.crc32(name.encode()) for name in sessions.ids.to_pylist()])
    lots = scrambled(scrambled(id_hashes[sessions.items[lines]]) + sessions.times[lines].astype(np.uint64))
    order = np.arange(len(sessions.items))
    order[lines] = lines[np.lexsort((lots, baskets[lines]))]
    shuffled = replace(sessions.with_events_in(order), visits=sessions.visits)
    # Where a history is just one order, a line can only be predicted from that order's other lines.
    later_baskets = np.count_nonzero(~joins_basket) - len(sessions)
    return replace(shuffled, baskets=baskets) if later_baskets > _LEAST_LATER_BASKETS * len(sessions) else shuffled
