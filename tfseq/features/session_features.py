"""What the re-ranking head is told of a candidate. Training and the served model ask the same `SessionFeatures`."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse
import tensorflow as tf

from tfseq.data.vocabulary import UNKNOWN
from tfseq.features.click_counts import ITEM_COLUMNS, PAIR_COLUMNS, PRIOR_CLICKS, ClickCounts

WINDOW = 20
SHORTLIST = 64

_PROBES = ("query", "last", "second", "mean", "recent")
_VIEWS = ("own", "around")  # an item's vector, and the mean vector of its neighbours
_IN_WINDOW = ("clicks", "recent", "nearest", "last", "second", "third", "followed_last", "led_to_last", "first")
_NEARBY = ("clicks_inf", "clicks_0.04", "repeated", "closes")  # item columns that are also averaged over neighbours
COLUMNS = (
    *(f"likeness_{view}_{probe}_{other}" for view in _VIEWS for probe in _PROBES for other in _VIEWS),
    *(f"window_{name}" for name in _IN_WINDOW),
    *(f"pair_{pool}_{name}" for pool in ("last", "second", "recent", "mutual") for name in PAIR_COLUMNS),
    "pair_count",
    *(f"item_{name}" for name in ITEM_COLUMNS),
    *(f"around_{name}" for name in (*_NEARBY, "likeness")),
)
SESSION_WIDTH = 2
_AGES = np.arange(WINDOW, dtype=np.float32)[::-1]  # of the window's places


class Session(NamedTuple):
    query: tf.Tensor  # [rows, width]
    window: tf.Tensor  # [rows, WINDOW] the newest clicks, oldest first, with UNKNOWN in front


class Features(NamedTuple):
    candidates: tf.Tensor  # [rows, 1 + candidates, COLUMNS] of the last click, then of each. Column 0 is the score
    session: tf.Tensor  # [rows, SESSION_WIDTH]


def with_window_on_top(scores: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    """`scores` [rows, items], with the window's items raised so that they make the shortlist."""
    cells = tf.cast(tf.where(window != UNKNOWN), tf.int32)
    items = tf.stack([cells[:, 0], tf.gather_nd(window, cells)], 1)
    return tf.tensor_scatter_nd_update(scores, items, tf.fill(tf.shape(cells)[:1], 1e9))


class SessionFeatures(tf.Module):
    """A candidate's features depend on its session and on no other candidate, so filters change no score.

    Args:
        item_matrix: [items, width]. An item's score is its row times the query.
    """

    def __init__(self, item_matrix: np.ndarray, counts: ClickCounts) -> None:
        super().__init__()
        roots = np.sqrt(counts.clicks + PRIOR_CLICKS).astype(np.float32)
        nearness = counts.shares @ np.isin(PAIR_COLUMNS, ["after", "before"]) / roots[counts.neighbours]
        nearness *= counts.neighbours != np.repeat(np.arange(len(roots)), np.diff(counts.offsets))
        graph = sparse.csr_array((nearness, counts.neighbours, counts.offsets), (len(roots),) * 2)
        around = graph @ item_matrix
        around /= np.sqrt(np.einsum("ij,ij->i", around, around))[:, None] + 1e-12

        def keep(values: np.ndarray | tf.Tensor) -> tf.Variable:
            return tf.Variable(values, trainable=False)

        # In 16 bits, a million items take 400 MB less, and their pairs 100 MB.
        self.vectors = keep(tf.concat([tf.cast(part, tf.bfloat16) for part in (item_matrix, around)], 1))
        nearby = graph @ counts.item_columns[:, np.isin(ITEM_COLUMNS, _NEARBY)] / (graph.sum(axis=1)[:, None] + 1e-9)
        self.items = keep(np.c_[counts.item_columns, nearby, np.einsum("ij,ij->i", around, item_matrix)])
        self.roots, self.offsets = keep(roots), keep(counts.offsets)
        self.neighbours, self.shares = keep(counts.neighbours), keep(tf.cast(counts.shares, tf.float16))

    def __call__(self, session: Session, candidates: tf.Tensor) -> Features:
        """For `candidates` [rows, any]."""
        items = tf.concat([tf.maximum(session.window[:, -1:], 0), candidates], 1)
        is_click = tf.cast(session.window != UNKNOWN, tf.float32)
        # Whether no later click of the window is on the same item.
        is_same = tf.cast(session.window[:, :, None] == session.window[:, None], tf.float32)
        is_newest = is_click * tf.nn.relu(1 - tf.reduce_sum(is_same * (_AGES[:, None] > _AGES), 2))
        parts = [
            self._likeness(session, is_click, items),
            _in_window(session.window, is_click, is_same[:, -1], is_newest, items),
            self._pairs(session.window, is_newest, items),
            tf.gather(self.items, items),
        ]
        length = tf.maximum(tf.reduce_sum(is_click, 1), 1.0)
        about = tf.stack([tf.math.log(length) - 1, 4 - 4 * tf.reduce_sum(is_newest, 1) / length], 1)
        return Features(tf.ensure_shape(tf.concat(parts, 2), [None, None, len(COLUMNS)]), about)

    def _likeness(self, session: Session, is_click: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        rows, width = tf.shape(items)[0], self.vectors.shape[1] // len(_VIEWS)
        pools = is_click[:, None] * np.stack([_AGES == 0, _AGES == 1, _AGES**0, 0.7**_AGES])
        pools = tf.math.divide_no_nan(pools, tf.reduce_sum(pools, 2, keepdims=True))
        clicked, own = (
            tf.cast(tf.gather(self.vectors, each), tf.float32) for each in (tf.maximum(session.window, 0), items)
        )
        probes = tf.concat([tf.tile(session.query[:, None], [1, 1, len(_VIEWS)]), pools @ clicked], 1)
        probe_count, count = len(_PROBES) * len(_VIEWS), tf.shape(items)[1]
        products = tf.matmul(
            tf.reshape(own, [rows, count * len(_VIEWS), width]),
            tf.reshape(probes, [rows, probe_count, width]),
            transpose_b=True,
        )
        return tf.reshape(products, [rows, count, len(_VIEWS) * probe_count])

    def _pairs(self, window: tf.Tensor, is_newest: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """The shares of the window's clicks that went with each of `items`. The work follows the windows' lengths."""
        cells = tf.where(window != UNKNOWN)
        clicks, item_count = tf.gather_nd(window, cells), self.roots.shape[0]
        # Each pair's click rides in the high bits of its place, which is far quicker than a ragged tensor's row ids.
        marks = tf.range(tf.size(clicks, tf.int64)) * 2**32
        firsts, ends = (marks + tf.cast(tf.gather(self.offsets, clicks + step), tf.int64) for step in (0, 1))
        marked = tf.ragged.range(firsts, ends).values
        pair_clicks, pairs = tf.bitwise.right_shift(marked, 32), tf.bitwise.bitwise_and(marked, 2**32 - 1)
        rows = tf.range(tf.shape(items, tf.int64)[0])[:, None]
        asked = tf.reshape(rows * item_count + tf.cast(items, tf.int64), [-1])
        known = tf.gather(cells[:, 0] * item_count, pair_clicks)
        known += tf.cast(tf.gather(self.neighbours, pairs), tf.int64)
        # What is asked for comes first, and so gets the low numbers.
        asked, known = tf.split(tf.unique(tf.concat([asked, known], 0)).idx, [tf.size(asked), tf.size(known)])
        distinct = tf.maximum(tf.reduce_max(asked), 0) + 1
        found = tf.where(known < distinct)[:, 0]
        places, own_clicks = tf.gather(pairs, found), tf.gather(pair_clicks, found)

        shares = 30 * tf.cast(tf.gather(self.shares, places), tf.float32)
        click_cells = tf.gather(cells, own_clicks)
        ages = tf.gather(_AGES, click_cells[:, 1])
        mutual = tf.gather(self.roots, tf.gather(clicks, own_clicks))
        mutual /= tf.gather(self.roots, tf.gather(self.neighbours, places))
        weights = tf.stack([tf.cast(ages == 0, tf.float32), tf.cast(ages == 1, tf.float32), 1 / (ages + 1), mutual], 1)
        # Products of matrices, because broadcasting along so short an axis is several times slower.
        pools, columns = np.eye(4, dtype=np.float32), np.eye(len(PAIR_COLUMNS), dtype=np.float32)
        pooled = (weights @ np.repeat(pools, len(columns), 1)) * (shares @ np.tile(columns, len(pools)))
        pooled = tf.concat([pooled, tf.gather_nd(is_newest, click_cells)[:, None]], 1)
        sums = tf.math.log(1 + tf.math.unsorted_segment_sum(pooled, tf.gather(known, found), distinct))
        return tf.gather(sums, tf.reshape(asked, tf.shape(items)))


def _in_window(
    window: tf.Tensor, is_click: tf.Tensor, is_last: tf.Tensor, is_newest: tf.Tensor, items: tf.Tensor
) -> tf.Tensor:
    """Where and how often each of `items` is in the window."""
    places = [
        *(is_click, is_click * 0.8**_AGES, is_newest / (_AGES + 1)),
        *(is_click * (age == _AGES) for age in range(3)),
        *(tf.pad(is_last[:, :-1], [[0, 0], [1, 0]]), tf.pad(is_last[:, 1:], [[0, 0], [0, 1]])),
        is_click - tf.pad(is_click[:, :-1], [[0, 0], [1, 0]]),
    ]
    return tf.math.log(1 + tf.cast(items[:, :, None] == window[:, None], tf.float32) @ tf.stack(places, 2))
