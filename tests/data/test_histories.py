"""Users' visits joined into histories, and baskets as sets."""

import itertools

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tfseq import read_log
from tfseq.features.events import looking_ahead

START = 1_700_000_001
COLUMNS = ["user_id", "item_id", "timestamp", "event_type"]
# Each event has a time of its own, which is also its item's name.
users_and_gaps = st.lists(st.tuples(st.sampled_from("uvw"), st.sampled_from([7, 900, 5000])), min_size=12, max_size=30)


def log_of(rows):
    return read_log(pa.table(list(zip(*rows, strict=True)), COLUMNS[: len(rows[0])]))


def timed_rows(events):
    times = START + np.cumsum([gap for _, gap in events])
    return [(user, str(time), int(time)) for (user, _), time in zip(events, times, strict=True)]


def lists(sessions):
    return sessions.to_lists().to_pylist()


def targets(sessions):
    return sorted(sessions.ids.take(sessions.items[sessions.target_events()]).to_pylist())


@given(users_and_gaps)
def test_a_history_is_all_of_a_users_events_and_falls_back_into_its_visits(events):
    rows = timed_rows(events)
    log = log_of(rows)
    by_user = [[item for _, item, _ in own] for _, own in itertools.groupby(sorted(rows), lambda row: row[0])]
    assert lists(log.histories) == sorted((own for own in by_user if len(own) > 1), key=lambda own: own[-1])
    assert lists(log.histories.by_visit()) == lists(log.sessions)
    assert log.histories.users is None


@given(users_and_gaps, st.integers(0, 40))
def test_histories_divide_at_one_time_and_join_again_with_each_event_once(events, count):
    histories = log_of(timed_rows(events)).histories
    older, newest = histories.divided(count)
    every_target = targets(histories)
    assert targets(newest) == every_target[max(len(every_target) - count, 0) :]
    assert all(own in lists(histories) for own in lists(newest))
    whole = older.followed_by(newest)
    assert sorted(lists(whole)) == sorted(lists(histories))
    assert targets(whole) == every_target


def shopping(basket):
    views = [("u", item, START + 10 * (place // 2), "view") for place, item in enumerate("zyxwvu")]
    return [*views, *(("u", item, START + 99, "Purchase") for item in basket)]


def test_the_order_of_a_baskets_lines_changes_nothing_and_views_of_one_time_keep_theirs():
    histories = [log_of(shopping(basket)).histories for basket in ("wxy", "yxw", "xwy")]
    assert lists(histories[0]) == lists(histories[1]) == lists(histories[2])
    assert lists(histories[0])[0][:6] == list("zyxwvu")
    assert histories[0].basket_starts().tolist() == [0, 1, 2, 3, 4, 5, 6, 6, 6]


def test_so_it_is_in_a_log_of_orders_without_types():
    def orders(first, second):
        return [*(("u", item, START) for item in first), *(("u", item, START + 9000) for item in second)]

    assert lists(log_of(orders("abc", "de")).histories) == lists(log_of(orders("cab", "ed")).histories)


def test_and_in_a_log_of_purchases_alone_whose_orders_are_its_sessions():
    def histories(basket):
        rows = [("order", item, "2025-03-01", "purchase") for item in basket]
        return read_log(pa.table(list(zip(*rows, strict=True)), ["session_id", *COLUMNS[1:]])).histories

    assert lists(histories("abcd")) == lists(histories("dcba"))
    assert histories("abcd").vocabulary.type_names == ("purchase",)
    assert histories("abcd").basket_starts().tolist() == [0, 1, 2, 3]


@given(st.lists(st.tuples(st.sampled_from("uv"), st.sampled_from(["view", "cart", "purchase"])), min_size=3))
def test_looking_ahead_finds_the_first_event_of_its_type_in_the_same_history(events):
    histories = log_of([(user, "a", START + 9 * place, kind) for place, (user, kind) in enumerate(events)]).histories
    types = histories.types + 1
    for place, ahead in enumerate(looking_ahead(histories, types, np.random.default_rng(0))):
        assert histories.owners[ahead] == histories.owners[place]
        assert place + list(types[place:]).index(types[ahead]) == ahead
