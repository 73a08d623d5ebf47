"""Fits the re-ranking head on sessions that neither the GRU nor the counts have seen."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseq.data.event_types import NO_TYPE
from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions
from tfseq.features import events as event_inputs
from tfseq.features.events import NO_PAUSE, Events, events_of
from tfseq.features.session_features import Features, SessionFeatures
from tfseq.features.window import Session
from tfseq.models.base import without_autotune
from tfseq.models.gru4rec.head import CountingHead
from tfseq.ops import devices
from tfseq.ranking.reranking import RerankingRanker

LEAST_CLICKS = 500
MOST_CLICKS = 150_000
_BATCH = 96
_EPOCHS = 3
# With types, the head must overturn the GRU's order for some goals. A small log gets more epochs for that.
_LEAST_STEPS_WITH_TYPES = 1500
_MOST_EPOCHS = 12
_LEARNING_RATE = 0.006
# A head that goes on learning needs smaller steps.
_LATER_LEARNING_RATE = _LEARNING_RATE / 3
_WEIGHT_DECAY = 0.1
_BATCHES_TO_ADAPT = 8
_CLICKS_PER_CALL = 4096
# A rare type's targets are asked for up to so many more times, each with that type as the goal.
_MOST_EXTRA_COPIES = 4
# This share of a basket's lines is asked for with some of its other lines given, as a caller may send them.
_SHARE_WITHIN_BASKETS = 0.3


class _Questions(NamedTuple):
    """Requests such as callers make, each with the item that came next."""

    events: Events  # [events] of all the histories
    starts: np.ndarray  # [questions] each history is `events[start:end]`
    ends: np.ndarray
    goals: np.ndarray
    answers: np.ndarray


class _Examples(NamedTuple):
    """Of the questions whose answer makes its shortlist."""

    sessions: Session
    shortlists: np.ndarray  # [examples, shortlist]
    places: np.ndarray  # [examples] of the answer in its shortlist


class _Listwise(keras.Model):
    def __init__(self, head: CountingHead) -> None:
        super().__init__(name="listwise")
        self.head = head
        self.built = True

    def call(self, features: Features) -> tf.Tensor:
        return self.head(Features(*features))


def fit_head(head: CountingHead, ranker: Callable[[], RerankingRanker], unseen: Sessions, seed: int) -> None:
    """A softmax over each target's shortlist. Too few targets leave the head as it is.

    Args:
        ranker: makes the scorer of the model as it is now.
        unseen: as the model reads them.
    """
    if not len(head.counted):
        return
    is_known = unseen.items != UNKNOWN
    if head.inputs.content is None:
        # As for a served model, items that it has never counted are unknown.
        is_known &= head.counts().clicks[unseen.items] > 0
    questions = _questions(unseen.filter_events(is_known), head.counted.type_names[1:], np.random.default_rng(seed))
    if len(questions.answers) < LEAST_CLICKS:
        return
    scorer = ranker()
    examples = _examples(scorer, questions)
    if len(examples.places) < _BATCH:
        return
    batches = _batches(scorer.features, examples, head, seed)
    del scorer  # the batches have a copy of all that they need of it
    _train(head, batches)


def _train(head: CountingHead, batches: tf.data.Dataset) -> None:
    rate = _LATER_LEARNING_RATE if head.is_adapted() else _LEARNING_RATE
    if not head.is_adapted():
        head.adapt(np.concatenate([candidates for (candidates, _), _ in batches.take(_BATCHES_TO_ADAPT)]))
    head.trainable = True
    try:
        model = _Listwise(head)
        falling_rate = keras.optimizers.schedules.PolynomialDecay(rate, len(batches), 0.0)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.AdamW(falling_rate, _WEIGHT_DECAY), loss, jit_compile=True)
        model.fit(batches, shuffle=False, verbose=0)
    finally:
        head.trainable = False


def _questions(sessions: Sessions, type_names: tuple[str, ...], random: np.random.Generator) -> _Questions:
    """One for each of the newest targets, and more for those of rare types. Some go without types, times or a goal."""
    events = events_of(sessions, type_names)
    targets = sessions.target_events()[-MOST_CLICKS:]
    goals = np.where(random.random(len(targets)) < event_inputs.SHARE_WITHOUT_GOAL, NO_TYPE, events.types[targets])
    type_counts = np.bincount(events.types[targets], minlength=1)
    extra_copies = np.minimum(type_counts.max(initial=0) // np.maximum(type_counts, 1) - 1, _MOST_EXTRA_COPIES)
    extra = np.repeat(targets, extra_copies[events.types[targets]])
    ahead = event_inputs.looking_ahead(sessions, events.types, random)
    # The next view is never far off, and would only add examples.
    asked_early = targets[(ahead[targets] != targets) & (events.types[ahead[targets]] != type_counts.argmax())]
    answers = np.concatenate([targets, extra, ahead[asked_early]])
    goals = np.append(goals, events.types[answers[len(targets) :]])
    targets = np.concatenate([targets, extra, asked_early])

    has_types = random.random(len(targets)) >= event_inputs.SHARE_WITHOUT_TYPES
    has_times = random.random(len(targets)) >= event_inputs.SHARE_WITHOUT_TIMES
    starts = np.where(has_times, targets - sessions.positions[targets], sessions.visit_starts()[targets])
    is_within_basket = random.random(len(targets)) < _SHARE_WITHIN_BASKETS
    ends = np.where(is_within_basket, targets, sessions.basket_starts()[targets])
    # The events come four times over: as they are, without types, without times, and without both.
    no_types = np.full_like(events.types, NO_TYPE)
    no_pauses = np.full_like(events.pauses, NO_PAUSE)
    versions = Events(
        items=np.tile(events.items, 4),
        types=np.concatenate([events.types, no_types, events.types, no_types]),
        pauses=np.concatenate([events.pauses, events.pauses, no_pauses, no_pauses]),
    )
    shifts = len(events.items) * (~has_types + 2 * ~has_times)
    has_history = starts < ends
    parts = (starts + shifts, ends + shifts, goals, events.items[answers])
    return _Questions(versions, *(part[has_history].astype(np.int32) for part in parts))


def _examples(ranker: RerankingRanker, questions: _Questions) -> _Examples:
    shortlists_of = ranker.shortlister()
    events = Events(*map(tf.constant, questions.events))
    count = len(questions.answers)
    parts = []
    for asked in np.array_split(np.arange(count), math.ceil(count / _CLICKS_PER_CALL)):
        answers = shortlists_of(events, questions.starts[asked], questions.ends[asked], questions.goals[asked])
        sessions, shortlists = tf.nest.map_structure(np.asarray, answers)
        rows, places = np.nonzero(shortlists == questions.answers[asked, None])
        parts.append(_Examples(_rows_of(sessions, rows), shortlists[rows], places))
    return tf.nest.map_structure(lambda *same: np.concatenate(same), *parts)


def _rows_of(arrays: Any, rows: np.ndarray) -> Any:
    return tf.nest.map_structure(lambda part: part[rows], arrays)


@devices.on_host()
def _batches(features: SessionFeatures, examples: _Examples, head: CountingHead, seed: int) -> tf.data.Dataset:
    """All the epochs, end to end: the features of `_BATCH` shortlists, and each target's place in its own."""
    # The scorer's variables may be on a card. A copy is made on the host.
    features = copy.deepcopy(features)
    tensors = tf.nest.map_structure(tf.constant, examples)
    count, shortlist = examples.shortlists.shape

    def describe(rows: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
        batch = tf.nest.map_structure(lambda part: tf.gather(part, rows), tensors)
        described = features(batch.sessions, batch.shortlists)
        candidates = tf.ensure_shape(described.candidates, [_BATCH, 1 + shortlist, head.column_count])
        return (candidates, tf.ensure_shape(described.session, [_BATCH, head.fact_count])), batch.places

    random = np.random.default_rng(seed)
    epochs = _EPOCHS
    if head.inputs.type_count and not head.is_adapted():
        epochs = np.clip(_LEAST_STEPS_WITH_TYPES * _BATCH // count, _EPOCHS, _MOST_EPOCHS)
    order = np.concatenate([random.permutation(count) for _ in range(epochs)])
    steps = len(order) // _BATCH
    batches = tf.data.Dataset.from_tensor_slices(order[: steps * _BATCH].reshape(steps, _BATCH))
    return without_autotune(batches.map(describe, num_parallel_calls=2).prefetch(4))
