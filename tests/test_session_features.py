import itertools
import math
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseq import Sessions
from tfseq.features import click_counts
from tfseq.features.click_counts import ClickCounts
from tfseq.features.events import Events
from tfseq.features.session_features import Inputs, SessionFeatures
from tfseq.features.window import WINDOW, Session

clicks = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=14)


@given(st.lists(clicks, max_size=6), st.lists(clicks, min_size=1, max_size=2))
def test_features_are_those_of_plain_counting(log, histories):
    log = [list("abcdef"), *log]
    sessions, vectors = Sessions.from_lists(log), np.eye(6, 8, dtype=np.float32)
    windows = [[-1] * (WINDOW - len(history)) + ["abcdef".index(item) for item in history] for history in histories]
    queries, asked = np.arange(8, dtype=np.float32) * np.ones((len(histories), 1), np.float32), [*range(6), 0]
    described = SessionFeatures(vectors, ClickCounts.of(sessions), Inputs())(
        Session(tf.constant(queries), Events.of_clicks(tf.constant(windows)), None),
        tf.constant([asked] * len(histories)),
    )
    counts, after, following = Counter(item for session in log for item in session), Counter(), Counter()
    for session in log:
        following.update(itertools.pairwise(session))
        for gap in range(1, 11):
            for pair in zip(session, session[gap:], strict=False):
                after[pair] += gap**-0.5

    for history, rows in zip(histories, described.candidates.numpy(), strict=True):
        last, newest_first = history[-1], list(enumerate(reversed(history)))
        for item, row in zip([last, *("abcdef"[index] for index in asked)], rows, strict=True):
            amounts = {
                "window_clicks": history.count(item),
                "window_nearest": max([1 / (age + 1) for age, each in newest_first if each == item], default=0),
                "window_first": history[0] == item,
                "window_followed_last": list(itertools.pairwise(history)).count((last, item)),
                "pair_last_next": 30 * following[last, item] / (counts[last] + 3),
                "pair_last_previous": 30 * following[item, last] / (counts[last] + 3),
                "pair_recent_after": sum(30 * after[h, item] / (counts[h] + 3) / (age + 1) for age, h in newest_first),
                "pair_mutual_before": sum(
                    30 * after[item, each] / math.sqrt((counts[each] + 3) * (counts[item] + 3)) for each in history
                ),
                "pair_count": sum(after[each, item] + after[item, each] > 0 for each in set(history)),
                "item_clicks_inf": counts[item],
            }
            expected = {name: math.log1p(amount) for name, amount in amounts.items()}
            expected["likeness_own_query_own"] = "abcdef".index(item)
            expected["likeness_own_mean_own"] = history.count(item) / len(history)
            assert {name: row[Inputs().columns().index(name)] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_an_item_keeps_its_strongest_neighbours(monkeypatch):
    monkeypatch.setattr(click_counts, "_NEIGHBOURS", 2)
    sessions = Sessions.from_lists([["hub", name] for name in "abbbccd" * 20])
    counts = ClickCounts.of(sessions)
    assert sessions.ids.take(counts.neighbours[: counts.offsets[1]]).to_pylist() == ["b", "c"]
