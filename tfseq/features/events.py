"""What GRU4Rec is told of an event beside its item: its type, and the pause before it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.data.event_types import NO_TYPE, type_number
from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions
from tfseq.data.times import MICROSECONDS

# The pause before a history's first event, and wherever a time is not given.
NO_PAUSE = -1.0
# Longer ones tell nothing more, and a state can hold this one.
MOST_PAUSE = 1e7
# Requests need give neither types nor times, so training hides them from these shares of the histories.
SHARE_WITHOUT_TYPES = 0.2
SHARE_WITHOUT_TIMES = 0.3
# This share of the targets is predicted as the next event of any type, and the rest as the next of their own.
SHARE_WITHOUT_GOAL = 0.4
# A caller may ask for a type that does not come at once, such as the next purchase after an order. So this share of the
# GRU's targets with a goal gives way to the next event of another type.
SHARE_LOOKING_AHEAD = 0.2


class Events(NamedTuple):
    """Arrays or tensors of one shape."""

    items: Any  # int32 indices
    types: Any  # int32, as `type_number` gives them
    pauses: Any  # float32 seconds since the event before, or NO_PAUSE

    @classmethod
    def of_clicks(cls, items: tf.Tensor) -> "Events":
        """With no type and no time."""
        return cls(items, tf.fill(tf.shape(items), NO_TYPE), tf.fill(tf.shape(items), NO_PAUSE))

    def take(self, places: tf.Tensor) -> "Events":
        return Events(*(tf.gather(part, places) for part in self))


# What fills the front of a window whose history is shorter.
NO_EVENT = Events(UNKNOWN, NO_TYPE, NO_PAUSE)


def type_numbers(sessions: Sessions, model_types: Sequence[str]) -> np.ndarray:
    """[events] as a model with these types numbers them."""
    if sessions.types is None:
        return np.full(len(sessions.items), NO_TYPE, np.int32)
    return np.array([type_number(name, model_types) for name in sessions.type_names], np.int32)[sessions.types]


def events_of(sessions: Sessions, model_types: Sequence[str]) -> Events:
    """[events] of sessions that are indexed by a model's vocabulary and hold no unknown item."""
    pauses = np.full(len(sessions.items), NO_PAUSE, np.float32)
    if sessions.visits is not None and sessions.times is not None:
        later = np.flatnonzero(sessions.positions > 0)
        pauses[later] = np.minimum((sessions.times[later] - sessions.times[later - 1]) / MICROSECONDS, MOST_PAUSE)
    return Events(sessions.items.astype(np.int32), type_numbers(sessions, model_types), pauses)


def looking_ahead(sessions: Sessions, types: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """[events] the place of the next event in its history of a type drawn at random; its own if there is none.

    Args:
        types: [events] as `type_numbers` gives them.
    """
    places = np.arange(len(types))
    drawn = random.integers(1, types.max(initial=1), len(types), endpoint=True)
    history_ends = sessions.offsets[1:][sessions.owners]
    ahead = places.copy()
    for number in np.unique(types[types != NO_TYPE]):
        of_type = np.append(np.flatnonzero(types == number), len(types))
        following = of_type[np.searchsorted(of_type, places)]
        ahead = np.where((drawn == number) & (following < history_ends), following, ahead)
    return ahead


def pauses_between(times: tf.Tensor, rows: tf.Tensor, times_before: tf.Tensor) -> tf.Tensor:
    """[events] as `events_of` gives them, in the graph.

    Args:
        times: [events] float64 seconds; NaN if not given.
        rows: [events] the history that each belongs to, in rising order.
        times_before: [rows] that of the event before each row's first; NaN if there is none.
    """
    is_first = rows != tf.pad(rows, [[1, 0]], constant_values=UNKNOWN)[:-1]
    earlier = tf.where(is_first, tf.gather(times_before, rows), tf.pad(times, [[1, 0]])[:-1])
    pauses = tf.cast(times - earlier, tf.float32)
    return tf.where(tf.math.is_nan(pauses), NO_PAUSE, tf.clip_by_value(pauses, 0.0, MOST_PAUSE))
