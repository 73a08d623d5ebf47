import itertools

import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tfseq import InputError, read_log

EPOCH = 1_700_000_001
events = st.lists(
    st.tuples(st.sampled_from("uvw"), st.sampled_from("abc"), st.integers(0, 25).map(lambda n: EPOCH + 600 * n)),
    min_size=1,
    max_size=25,
    unique=True,
)


def table(rows, key="session"):
    return pa.table(dict(zip([key, "item", "time"], zip(*rows, strict=True), strict=True)))


def lists(sessions):
    return sessions.to_lists().to_pylist()


@given(events)
def test_users_events_are_cut_at_pauses_over_the_gap(rows):
    expected = []
    for user, own in itertools.groupby(sorted(dict.fromkeys(rows), key=lambda r: (r[0], r[2])), lambda r: r[0]):
        previous = 0
        for _, item, time in own:
            if time - previous > 1800:
                expected.append((time, user, []))
            expected[-1][2].append(item)
            previous = time
    log = read_log(table(rows, "user"))
    starts = (log.times[log.all_sessions.offsets[:-1]] // 1_000_000).tolist()
    # Sessions that start together lie in no order of their users' names.
    assert starts == sorted(starts)
    assert sorted(zip(starts, log.names.to_pylist(), lists(log.all_sessions), strict=True)) == sorted(expected)
    for read in (log, log.without_users()):
        assert log.summary.events == len(read.histories.items) + sum(read.summary.dropped.values())


@given(events, st.floats(0.05, 0.9))
def test_one_time_divides_every_next_click_between_train_and_validation(rows, share):
    # Each item names its own time and session.
    log = read_log(table([(key, f"{time} {key} {item}", time) for key, item, time in rows]))
    targets = sorted(click for clicks in lists(log.sessions) for click in clicks[1:])
    assume(len({target[:10] for target in targets}) > 1)
    train, validation = log.split(share)
    trained = [click for clicks in lists(train) for click in clicks[1:]]
    held = [
        click for clicks, given in zip(lists(validation), validation.context, strict=True) for click in clicks[given:]
    ]
    assert sorted(trained + held) == targets
    assert max(click[:10] for clicks in lists(train) for click in clicks) < min(held)[:10]
    assert all(clicks in lists(log.sessions) for clicks in lists(validation))


def test_the_share_and_the_cap():
    log = read_log(table([(time // 5, "a", time) for time in range(500)]))
    assert log.summary.time_kind == "order"
    assert [log.split(0.1, cap).validation.target_count for cap in (None, 7)] == [40, 7]


def test_counters_that_restart_hold_out_each_users_last_clicks():
    log = read_log(
        table(
            [(user, f"{user}{n}", n) for user, count in [("a", 4), ("b", 2), ("c", 3)] for n in range(count)],
            "user",
        )
    )
    train, validation = log.split()
    assert sorted(lists(train)) == [["a0", "a1", "a2"], ["b0", "b1"], ["c0", "c1"]]
    assert sorted(validation.ids.take(validation.items[validation.target_events()]).to_pylist()) == ["a3", "c2"]


@pytest.mark.parametrize("rows", [[(1, "a", EPOCH), (1, "b", EPOCH)], [(1, "a", EPOCH), (2, "b", EPOCH + 9)]])
def test_a_log_that_cannot_be_split_says_so(rows):
    with pytest.raises(InputError, match="cannot be split"):
        read_log(table(rows)).split()


def test_the_digest_follows_the_clicks():
    rows = [(time // 3, str(time % 7), time) for time in range(60)]
    digest = read_log(table(rows)).split().digest()
    assert digest == read_log(table(rows[::-1])).split().digest()
    assert digest != read_log(table([*rows[:-1], (19, "0", 59)])).split().digest()
    assert digest != read_log(table(rows)).split(0.3).digest()
