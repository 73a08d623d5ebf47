"""Every operation on sessions carries their columns along."""

from dataclasses import replace

import numpy as np
import pytest

from tfseq import Sessions, read_log
from tfseq.data.demo import shop_log


def made(lists, first_time, type_names, users):
    """An item's type is its letter, and each event has a time of its own."""
    sessions = Sessions.from_lists(lists)
    types = np.array([type_names.index(item[0]) for items in lists for item in items], np.int8)
    times = first_time + np.arange(len(types))
    return replace(sessions, times=times, types=types, type_names=type_names, users=np.array(users))


def events_of(sessions):
    items = sessions.ids.take(sessions.items).to_pylist()
    types = [sessions.type_names[number] for number in sessions.types]
    return list(zip(sessions.users[sessions.owners].tolist(), items, types, sessions.times.tolist(), strict=True))


EARLY = made([["v1", "b2"], ["v2", "v3", "b3"], ["v1", "v2"]], 0, ("v", "b"), [7, 8, 7])
LATE = made([["c4", "b2"]], 10, ("c", "b"), [8])


@pytest.mark.parametrize(
    ("operation", "times"),
    [
        (lambda sessions: sessions.take(np.array([2, 0])), [5, 6, 0, 1]),
        (lambda sessions: sessions.filter_events(sessions.times % 2 == 1), [1, 3, 5]),
        (lambda sessions: sessions.indexed_by(sessions.vocabulary), range(7)),
        (lambda sessions: sessions.divided(1)[1], [5, 6]),
        (lambda sessions: list(sessions.parts(2))[1], [2, 3, 4]),
        (lambda sessions: sessions.joined_by_user(), [0, 1, 5, 6, 2, 3, 4]),
    ],
)
def test_an_event_keeps_its_user_type_and_time(operation, times):
    assert events_of(operation(EARLY)) == [events_of(EARLY)[time] for time in times]


def test_later_sessions_are_matched_by_the_names_of_their_items_and_types():
    assert events_of(EARLY.followed_by(LATE)) == events_of(EARLY) + events_of(LATE)


def test_a_column_that_one_side_lacks_is_lost():
    joined = EARLY.followed_by(replace(LATE, times=None))
    assert joined.times is None
    assert joined.users.tolist() == [7, 8, 7, 8]


def test_a_split_has_the_times_of_its_log():
    train, validation = read_log(shop_log(sessions=200)).split()
    assert train.has_clock
    assert not EARLY.has_clock
    assert train.times.max() < validation.times[validation.target_events()].min()
