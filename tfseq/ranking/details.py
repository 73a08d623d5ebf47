"""Reads what a request says beside its ids: each event's type and time, and the type that it wants predicted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseq.client.limits import BAD_INPUT, UNKNOWN_GOAL
from tfseq.ranking.fields import numbers_beside, texts_beside
from tfseq.ranking.read import IdLists


class Details(NamedTuple):
    """Of the known ids of some histories. A type is its place among the model's types plus 1, or 0 if it has none."""

    types: tf.Tensor  # [pairs]
    times: tf.Tensor  # [pairs] float64 Unix seconds; NaN if not given
    goals: tf.Tensor  # [rows] a type
    faults: tf.Tensor  # [rows] the status of a row that cannot be answered, or ""


def no_details(history: IdLists) -> Details:
    """For a request that gives none."""
    return Details(
        types=tf.zeros_like(history.pairs.items),
        times=tf.fill(tf.shape(history.pairs.items), np.float64(np.nan)),
        goals=tf.zeros_like(history.known),
        faults=tf.fill(tf.shape(history.known), ""),
    )


def read_details(
    history: IdLists, types: tf.Tensor, times: tf.Tensor, goal: tf.Tensor, type_names: Sequence[str]
) -> Details:
    """An event of a type that the model does not know counts as one without a type.

    Args:
        types: [rows] tab-joined, one for each id of the history, or none at all. So are `times`.
        goal: [rows] a type's name, or "" for the next event of any type.
        type_names: the model's, in lower case.
    """

    def given() -> Details:
        names, has_types = texts_beside(types, history.given)
        seconds, has_times = numbers_beside(times, history.given, blank=np.nan)
        goals = _type_numbers(goal, type_names)
        faults = tf.where((goal != "") & (goals == 0), UNKNOWN_GOAL, "")
        return Details(
            types=_type_numbers(tf.gather(names, history.places), type_names),
            times=tf.gather(seconds, history.places),
            goals=goals,
            faults=tf.where(has_types & has_times, faults, BAD_INPUT),
        )

    return tf.cond(tf.reduce_any(tf.concat([types, times, goal], 0) != ""), given, lambda: no_details(history))


def _type_numbers(names: tf.Tensor, type_names: Sequence[str]) -> tf.Tensor:
    is_named = tf.strings.lower(names)[:, None] == tf.constant(list(type_names), tf.string)
    return tf.reduce_sum(tf.cast(is_named, tf.int32) * tf.range(1, 1 + len(type_names)), axis=1)
