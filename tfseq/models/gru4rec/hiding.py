"""Hides types, times and goals from some of the training examples, so that a request can do without them.

It also has some of them look further ahead for their goal.
"""

import keras
import tensorflow as tf

from tfseq.data.event_types import NO_TYPE
from tfseq.features.events import (
    NO_PAUSE,
    SHARE_LOOKING_AHEAD,
    SHARE_WITHOUT_GOAL,
    SHARE_WITHOUT_TIMES,
    SHARE_WITHOUT_TYPES,
)
from tfseq.models.gru4rec.lanes import LOTS, Lanes
from tfseq.ops.noise import is_kept

# The lots that lose change after so many updates: seldom within one history, and yet from epoch to epoch.
_UPDATES_PER_DRAW = 50
# Odd, so that each is a shuffle of the lots; and unlike, so that types and times are hidden independently.
_STRIDE_OF_DRAWS = 97
_STRIDE_OF_TYPES = 37


def with_some_hidden(lanes: Lanes, update_number: tf.Tensor, seed: keras.random.SeedGenerator) -> Lanes:
    """`lanes` [gradient steps, lanes] of one update. A history without times is read a visit at a time."""
    details = lanes.details
    lots = details["lots"] + _STRIDE_OF_DRAWS * tf.cast(update_number // _UPDATES_PER_DRAW % LOTS, tf.int32)
    has_times = lots % LOTS >= round(SHARE_WITHOUT_TIMES * LOTS)
    has_types = lots * _STRIDE_OF_TYPES % LOTS >= round(SHARE_WITHOUT_TYPES * LOTS)
    has_goal = is_kept(lots.shape, SHARE_WITHOUT_GOAL, seed)
    looks_ahead = has_goal & ~is_kept(lots.shape, SHARE_LOOKING_AHEAD, seed)
    goals = tf.where(looks_ahead, details["goals_ahead"], details["goals"])
    shown = {
        "types": tf.where(has_types, details["types"], NO_TYPE),
        "pauses": tf.where(has_times, details["pauses"], NO_PAUSE),
        "goals": tf.where(has_goal, goals, NO_TYPE),
    }
    return lanes._replace(
        targets=tf.where(looks_ahead, details["targets_ahead"], lanes.targets),
        is_start=lanes.is_start | (details["opens_visit"] & ~has_times),
        is_scored=lanes.is_scored & (has_times | ~details["closes_visit"]),
        details=details | shown,
    )
