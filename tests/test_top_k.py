import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseq.ops.top_k import pad_columns, top_k


@given(st.integers(1, 700), st.integers(0, 40), st.sampled_from([3, 50, 10**6]), st.integers(0, 99))
def test_equals_a_stable_sort_even_when_the_padding_beats_every_score(items, k, levels, seed):
    scores = -np.random.default_rng(seed).integers(1, levels, (5, items)).astype(np.float32)
    values, indices = top_k(pad_columns(tf.constant(scores)), min(k, items), items)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(scores, expected, 1))
