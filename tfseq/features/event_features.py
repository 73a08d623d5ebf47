"""What the head is told of the types and pauses in a window, and of the goal."""

import numpy as np
import tensorflow as tf

from tfseq.data.event_types import NO_TYPE
from tfseq.features.events import NO_PAUSE
from tfseq.features.window import AGES, Places, Session

_RECENCY_DECAY = 0.8
_VISIT_GAP_SECONDS = 1800.0
# A place's weight falls to 1/e in so many seconds before the last event.
_FADING_SECONDS = (60.0, 900.0, 86_400.0, 30 * 86_400.0)
# The logarithms of pauses run to about 16.
_LOG_PAUSE_SCALE = 0.25

_OF_A_TYPE = ("clicks", "recent", "newest", "nearest", "since")
PAUSE_MARKS = ("in_visit", "in_basket", *(f"fading_{seconds:.0f}" for seconds in _FADING_SECONDS))
PAUSE_FACTS = 4


def type_mark_names(type_count: int) -> list[str]:
    return [f"type_{number}_{name}" for name in _OF_A_TYPE for number in range(1, 1 + type_count)]


def type_marks(session: Session, places: Places, type_count: int) -> tf.Tensor:
    """[rows, WINDOW, marks] the weight of each place for each type. They are summed over a candidate's places."""
    is_type = _one_hot(session.window.types, type_count)
    weights = [
        places.is_click,
        places.is_click * _RECENCY_DECAY**AGES,
        places.is_newest,
        places.is_newest / (AGES + 1),
    ]
    is_since_the_last = tf.cast(tf.cumsum(is_type, axis=1, reverse=True) == 0, tf.float32)
    since = is_since_the_last * places.is_newest[..., None]
    return tf.concat([*(is_type * weight[..., None] for weight in weights), since], axis=2)


def type_fact_count(type_count: int) -> int:
    return 3 * type_count


def type_facts(session: Session, places: Places, type_count: int) -> tf.Tensor:
    """[rows, facts] the goal, the last event's type, and how many items were last met with each type."""
    is_type = _one_hot(session.window.types, type_count)
    newest_counts = tf.reduce_sum(is_type * places.is_newest[..., None], axis=1)
    return tf.concat([2 * _one_hot(session.goals, type_count), 2 * is_type[:, -1], tf.math.log1p(newest_counts)], 1)


def pause_marks(session: Session, places: Places) -> tf.Tensor:
    """[rows, WINDOW, PAUSE_MARKS]. All are 0 for a history without times."""
    pauses = session.window.pauses
    is_timed = places.is_click * _has_times(pauses)[:, None]
    seconds_ago = tf.cumsum(tf.nn.relu(pauses), axis=1, exclusive=True, reverse=True)
    marks = [
        is_timed * _is_in_last_visit(pauses),
        is_timed * tf.cast(seconds_ago == 0, tf.float32),
        *(is_timed * places.is_newest * tf.exp(-seconds_ago / seconds) for seconds in _FADING_SECONDS),
    ]
    return tf.stack(marks, axis=2)


def pause_facts(session: Session, places: Places) -> tf.Tensor:
    """[rows, PAUSE_FACTS] whether there are times, the length of the last visit, and the last two pauses."""
    pauses = session.window.pauses
    visit_length = tf.reduce_sum(places.is_click * _is_in_last_visit(pauses), axis=1)
    last_pauses = _LOG_PAUSE_SCALE * tf.math.log1p(tf.nn.relu(pauses[:, -2:]))
    return tf.concat([tf.stack([_has_times(pauses), tf.math.log1p(visit_length)], axis=1), last_pauses], axis=1)


def _has_times(pauses: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reduce_any(pauses != NO_PAUSE, axis=1), tf.float32)


def _is_in_last_visit(pauses: tf.Tensor) -> tf.Tensor:
    later_gaps = tf.cumsum(tf.cast(pauses > _VISIT_GAP_SECONDS, tf.float32), axis=1, exclusive=True, reverse=True)
    return tf.cast(later_gaps == 0, tf.float32)


def _one_hot(types: tf.Tensor, type_count: int) -> tf.Tensor:
    """All zeros for `NO_TYPE`."""
    return tf.one_hot(types - (NO_TYPE + 1), type_count, dtype=np.float32)
