import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseq import InputError, Sessions, Vocabulary
from tfseq.models.gru4rec.lanes import Layout, lay_out


def lanes_of(sessions, lane_count, gradient_steps, ids=None):
    ids = sessions.ids if ids is None else ids
    return lay_out(sessions, Vocabulary(ids, np.ones(len(ids))), Layout(lane_count, gradient_steps, max_history=200))


def numbered(lengths):
    """Sessions whose clicks are items 0, 1, 2 and so on."""
    clicks = iter(range(sum(lengths)))
    return Sessions.from_lists([[str(next(clicks)) for _ in range(length)] for length in lengths])


@given(st.lists(st.integers(2, 9), min_size=1, max_size=20), st.integers(1, 5), st.integers(1, 3))
def test_lanes_equal_a_step_by_step_simulation(lengths, lane_count, gradient_steps):
    sessions = numbered(lengths)
    waiting = [list(map(int, clicks)) for clicks in sessions.to_lists().to_pylist()]
    laid_out = [part.reshape(-1, lane_count) for part in lanes_of(sessions, lane_count, gradient_steps)[:4]]
    running = [[] for _ in range(lane_count)]
    for step in zip(*laid_out, strict=True):
        for lane, (click, target, is_start, is_scored) in enumerate(zip(*step, strict=True)):
            starts = len(running[lane]) < 2 and bool(waiting)
            if starts:
                running[lane] = waiting.pop(0)
            assert (is_start, is_scored) == (starts, len(running[lane]) > 1)
            if is_scored:
                assert (click, target) == (running[lane].pop(0), running[lane][0])
    assert not waiting
    assert max(map(len, running)) < 2


def test_one_huge_session_is_spread_over_the_lanes():
    lanes = lanes_of(numbered([10_001, 3]), 50, 1)
    assert lanes.is_scored.mean() > 0.98
    assert sorted(lanes.targets[lanes.is_scored]) == [*range(1, 10_001), 10_002, 10_003]


def test_context_is_read_but_not_scored_and_unknown_items_are_skipped():
    sessions = Sessions.from_lists([list("a?bcd")])
    sessions = Sessions(sessions.ids, sessions.items, sessions.lengths, np.array([3]))
    lanes = lanes_of(sessions, 1, 1, list("abcd"))
    assert [part.ravel().tolist() for part in lanes[:4]] == [[0, 1, 2], [1, 2, 3], [1, 0, 0], [0, 1, 1]]
    with pytest.raises(InputError, match="no next click"):
        lanes_of(sessions, 1, 1, ["a"])
