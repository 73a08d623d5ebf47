"""What the re-ranking head is told of a candidate. Training and the served model ask the same `SessionFeatures`."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse
import tensorflow as tf

from tfseq.features import event_features, pair_features
from tfseq.features.click_counts import ITEM_COLUMNS, PAIR_COLUMNS, ClickCounts, type_columns
from tfseq.features.content import ContentShape, ItemContent
from tfseq.features.content_features import ContentFeatures, content_columns
from tfseq.features.window import AGES, Places, Session, means_by
from tfseq.ops.variables import fixed

_PROBES = ("query", "last", "second", "mean", "recent")
_VIEWS = ("own", "around")  # an item's vector, and the mean vector of its neighbours
_IN_WINDOW = ("clicks", "recent", "nearest", "last", "second", "third", "followed_last", "led_to_last", "first")
_NEARBY = ("clicks_inf", "clicks_0.04", "repeated", "closes")  # item columns that are also averaged over neighbours
# Each older click counts this much less: in the recent mean of the window's vectors, and among a candidate's clicks.
_PROBE_DECAY = 0.7
_CLICK_DECAY = 0.8
_PLAIN_FACTS = 2
# Brings the share of repeats in a window to about the spread of the other facts.
_REPEATS_GAIN = 4
_TINY = 1e-12


class Inputs(NamedTuple):
    """What a model takes beside bare ids. It settles the head's columns."""

    type_count: int = 0
    has_pauses: bool = False
    content: ContentShape | None = None

    def columns(self) -> list[str]:
        """The names of a candidate's features. The first is the model's own score."""
        return [
            *(f"likeness_{view}_{probe}_{other}" for view in _VIEWS for probe in _PROBES for other in _VIEWS),
            *(f"window_{name}" for name in _IN_WINDOW),
            *event_features.type_mark_names(self.type_count),
            *(event_features.PAUSE_MARKS if self.has_pauses else ()),
            *pair_features.COLUMNS,
            *(f"item_{name}" for name in ITEM_COLUMNS),
            *(f"around_{name}" for name in (*_NEARBY, "likeness")),
            *type_columns(self.type_count),
            *(content_columns(self.content) if self.content else ()),
        ]

    def fact_count(self) -> int:
        """How many features describe the session itself."""
        of_pauses = event_features.PAUSE_FACTS if self.has_pauses else 0
        return _PLAIN_FACTS + event_features.type_fact_count(self.type_count) + of_pauses


class Features(NamedTuple):
    candidates: tf.Tensor  # [rows, 1 + candidates, columns] of the last click, then of each candidate
    session: tf.Tensor  # [rows, facts]


class SessionFeatures(tf.Module):
    """A candidate's features depend on its session and on no other candidate, so filters change no score.

    Args:
        item_matrix: [items, width]. An item's score is its row times the query.
        content: of the items, if `inputs` has any.
    """

    def __init__(
        self, item_matrix: np.ndarray, counts: ClickCounts, inputs: Inputs, content: ItemContent | None = None
    ) -> None:
        super().__init__()
        self._type_count = inputs.type_count
        self._has_pauses = inputs.has_pauses
        self._column_count = len(inputs.columns())
        graph = _neighbour_graph(counts)
        around = graph @ item_matrix
        around /= np.sqrt(np.einsum("ij,ij->i", around, around))[:, None] + _TINY
        # In 16 bits, a million items take 400 MB less.
        self.vectors = fixed(tf.concat([tf.cast(part, tf.bfloat16) for part in (item_matrix, around)], 1))
        nearby = graph @ counts.item_columns[:, np.isin(ITEM_COLUMNS, _NEARBY)] / (graph.sum(axis=1)[:, None] + 1e-9)
        likeness = np.einsum("ij,ij->i", around, item_matrix)
        self.items = fixed(np.column_stack([counts.item_columns, nearby, likeness, counts.type_columns]))
        self.pairs = pair_features.PairFeatures(counts)
        self.content = None if content is None else ContentFeatures(content, counts.clicks)

    def __call__(self, session: Session, candidates: tf.Tensor) -> Features:
        """For `candidates` [rows, any]."""
        window = session.window.items
        items = tf.concat([tf.maximum(window[:, -1:], 0), candidates], axis=1)
        places = Places.of(window)
        marks = [_plain_marks(places)]
        facts = [_plain_facts(places)]
        if self._type_count:
            marks.append(event_features.type_marks(session, places, self._type_count))
            facts.append(event_features.type_facts(session, places, self._type_count))
        if self._has_pauses:
            marks.append(event_features.pause_marks(session, places))
            facts.append(event_features.pause_facts(session, places))
        is_at = tf.cast(items[:, :, None] == window[:, None], tf.float32)  # [rows, 1 + candidates, WINDOW]
        parts = [
            self._likeness(session, places, items),
            tf.math.log(1 + is_at @ tf.concat(marks, axis=2)),
            self.pairs(window, places, items),
            tf.gather(self.items, items),
        ]
        if self.content is not None:
            parts.append(self.content(window, places, items))
        return Features(tf.ensure_shape(tf.concat(parts, 2), [None, None, self._column_count]), tf.concat(facts, 1))

    def _likeness(self, session: Session, places: Places, items: tf.Tensor) -> tf.Tensor:
        """The products of each view of a candidate with each view of each probe."""
        pools = means_by(places.is_click[:, None] * np.stack([AGES == 0, AGES == 1, AGES**0, _PROBE_DECAY**AGES]))
        clicked = tf.cast(tf.gather(self.vectors, tf.maximum(session.window.items, 0)), tf.float32)
        probes = tf.concat([tf.tile(session.query[:, None], [1, 1, len(_VIEWS)]), pools @ clicked], axis=1)
        own = tf.cast(tf.gather(self.vectors, items), tf.float32)

        row_count, item_count = tf.unstack(tf.shape(items))
        width = self.vectors.shape[1] // len(_VIEWS)
        probe_count = len(_PROBES) * len(_VIEWS)
        products = tf.matmul(
            tf.reshape(own, [row_count, item_count * len(_VIEWS), width]),
            tf.reshape(probes, [row_count, probe_count, width]),
            transpose_b=True,
        )
        return tf.reshape(products, [row_count, item_count, len(_VIEWS) * probe_count])


def _neighbour_graph(counts: ClickCounts) -> sparse.csr_array:
    """[items, items] how near each item is to its other neighbours."""
    item_count = len(counts.clicks)
    nearness = counts.shares @ np.isin(PAIR_COLUMNS, ["after", "before"]) / counts.roots[counts.neighbours]
    owners = np.repeat(np.arange(item_count), np.diff(counts.offsets))
    nearness[counts.neighbours == owners] = 0
    return sparse.csr_array((nearness, counts.neighbours, counts.offsets), (item_count, item_count))


def _plain_marks(places: Places) -> tf.Tensor:
    """[rows, WINDOW, _IN_WINDOW] the weight of each place. They are summed over a candidate's places."""
    is_click = places.is_click

    def after(marks: tf.Tensor) -> tf.Tensor:
        return tf.pad(marks[:, :-1], [[0, 0], [1, 0]])

    def before(marks: tf.Tensor) -> tf.Tensor:
        return tf.pad(marks[:, 1:], [[0, 0], [0, 1]])

    by_name = {
        "clicks": is_click,
        "recent": is_click * _CLICK_DECAY**AGES,
        "nearest": places.is_newest / (AGES + 1),
        "last": is_click * (AGES == 0),
        "second": is_click * (AGES == 1),
        "third": is_click * (AGES == 2),
        "followed_last": after(places.is_last_item),
        "led_to_last": before(places.is_last_item),
        "first": is_click - after(is_click),
    }
    return tf.stack([by_name[name] for name in _IN_WINDOW], axis=2)


def _plain_facts(places: Places) -> tf.Tensor:
    """[rows, _PLAIN_FACTS] the window's length, and the share of its clicks that are repeats."""
    length = tf.maximum(tf.reduce_sum(places.is_click, axis=1), 1.0)
    repeated_share = 1 - tf.reduce_sum(places.is_newest, axis=1) / length
    return tf.stack([tf.math.log(length) - 1, _REPEATS_GAIN * repeated_share], axis=1)
