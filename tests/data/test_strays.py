import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseq import read_log
from tfseq.data.demo import shop_log
from tfseq.data.strays import is_in_bulk

HOUR = 3600 * 10**6
START = 1_700_000_000 * 10**6


def traffic(seed, days, events_a_day, opening_hours=24):
    random = np.random.default_rng(seed)
    count = days * events_a_day
    return START + random.integers(0, days, count) * 24 * HOUR + random.integers(0, opening_hours * HOUR, count)


SITES = st.builds(traffic, st.integers(0, 99), st.integers(2, 20), st.integers(200, 3000), st.sampled_from([8, 24]))


@given(SITES, st.floats(0.3, 1))
def test_a_sound_log_loses_nothing_wherever_it_is_cut(times, share):
    assert is_in_bulk(np.sort(times)[: int(share * len(times))]).all()


@given(SITES, st.lists(st.integers(46, 100_000) | st.integers(-400_000, -24 * 250), min_size=1, max_size=3))
def test_strays_at_either_end_are_found_and_nothing_else(times, hours_off):
    strays = times.max() + np.array(hours_off) * HOUR
    assert is_in_bulk(np.append(strays, times)).tolist() == [False] * len(strays) + [True] * len(times)


def test_traffic_that_resumes_after_a_long_pause_is_kept():
    before, after = traffic(0, 30, 1000), traffic(1, 1, 600) + 60 * 24 * HOUR
    assert is_in_bulk(np.append(before, after)).all()


def test_any_number_of_events_from_the_future_are_strays():
    times = traffic(0, 6, 1000)
    times += int(time.time() * 10**6) - times.max()
    ahead = times[:2000] + 30 * 24 * HOUR
    assert is_in_bulk(np.append(times, ahead)).tolist() == [True] * len(times) + [False] * len(ahead)
    assert is_in_bulk(times + 9 * HOUR).all()


def test_a_log_of_whole_days_keeps_a_quiet_last_day():
    days = START + 24 * HOUR * np.append(np.repeat(np.arange(20), 500), [20, 20])
    assert is_in_bulk(days).all()


@pytest.mark.parametrize("moment", ["1970-01-01 00:00:00", "2026-03-14 12:00:00"])
def test_a_stray_is_dropped_and_counted(moment):
    events = shop_log(sessions=300).to_pandas()
    log, clean = read_log(pd.concat([events, events.tail(1).assign(timestamp=pd.Timestamp(moment))])), read_log(events)
    assert log.digest() == clean.digest()
    assert log.summary.dropped["stray_time"] == 1
    assert log.summary.first_time == clean.summary.first_time
    assert log.summary.last_time == clean.summary.last_time
