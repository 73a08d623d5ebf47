"""The stages in which GRU4Rec learns. Its head needs clicks that the GRU has not seen, so the newest come last."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfseq.data.indices import UNKNOWN
from tfseq.data.sessions import Sessions
from tfseq.layers.item_encoders import FIRST_SPREAD
from tfseq.models.gru4rec import head_training, newcomers
from tfseq.models.gru4rec.head import CountingHead
from tfseq.models.gru4rec.network import SessionNetwork
from tfseq.models.gru4rec.scorer import ranker_with_head
from tfseq.ops import devices
from tfseq.training.fitting import Fit, Stage
from tfseq.training.weight_average import WeightAverage

# The share of the targets that the head is fitted on. A run of few epochs holds out less, so that the head's time
# shrinks with the GRU's.
_MOST_HEAD_SHARE = 0.2
_HEAD_SHARE_PER_EPOCH = 0.04
# Of the counted clicks. Fewer teach a fitted head too little to pay for compiling it.
_LEAST_HEAD_SHARE = 0.01
# Of a run's epochs, this share comes after the head is fitted.
_LATER_SHARE = 3 / 7
# The newest sessions get one pass of their own for so many epochs.
EPOCHS_PER_PASS = 4
_AVERAGED_EPOCHS = 3
# Training on users' histories ends with one more pass over this newest share of the targets.
_LATEST_SHARE = 0.03


class Schedule(NamedTuple):
    """How the GRU takes in sessions that it has not seen."""

    passes: int  # over those sessions alone
    epochs: int  # then over the older ones too
    replayed_targets: int | None = None  # if given, those epochs take only so many of the newest targets


def learn(model: SessionNetwork, sessions: Sessions, epochs: int, fit: Fit) -> None:
    """Trains `model`. The first epochs leave out the newest sessions, on which the head is then fitted."""
    sessions = _as_read_by(model, sessions)
    head = model.head
    if head is None:
        _train(model, sessions, epochs, fit)
        return

    share = min(_MOST_HEAD_SHARE, _HEAD_SHARE_PER_EPOCH * epochs)
    older, newest = sessions.divided(min(int(share * sessions.target_count), head_training.MOST_CLICKS))
    is_enough_for_a_head = newest.target_count >= head_training.LEAST_CLICKS
    has_trained_before = model.optimizer.iterations > 0
    if has_trained_before and is_enough_for_a_head and not head.is_adapted():
        warnings.warn("a head needs clicks that the GRU has not seen: fit a new model to get one", stacklevel=3)
    if has_trained_before or not is_enough_for_a_head:
        _train(model, sessions, epochs, fit)
        _count(head, sessions, sessions)
        return

    later_epochs = math.floor(_LATER_SHARE * epochs)
    model.sampled_loss.sample_by(np.bincount(older.items[older.items != UNKNOWN], minlength=len(older.ids)))
    _train(model, older, epochs - later_epochs, fit)
    model.sampled_loss.sample_by(model.vocabulary.counts)
    head.count(older)
    take_in(model, newest, sessions, Schedule(math.ceil(epochs / EPOCHS_PER_PASS), later_epochs), fit)


def take_in(model: SessionNetwork, newest: Sessions, everything: Sessions, schedule: Schedule, fit: Fit) -> None:
    """Fits the head on `newest`, which the model has not seen, and then trains the GRU on them.

    Args:
        everything: the older sessions and `newest`.
    """
    newest = _as_read_by(model, newest)
    everything = _as_read_by(model, everything)
    model.newcomers = newcomers.after_a_training(model.newcomers)
    head = model.head
    if head is not None:
        is_worth_fitting = not head.is_adapted() or newest.target_count >= _LEAST_HEAD_SHARE * len(head.counted.items)
        if is_worth_fitting and not fit.is_replaying:
            head.set_weights(_fitted_head(model, newest))
        _count(head, newest, everything)
    fit(Stage(model, model.stage_batches(newest), newest.target_count, schedule.passes))
    if schedule.epochs:
        _, replayed = everything.divided(schedule.replayed_targets or everything.target_count)
        _train(model, replayed, schedule.epochs, fit)
    if everything.visits is not None:
        # Users' histories reach far back, so an epoch over them does not end on the newest events alone.
        _, latest = everything.divided(math.ceil(_LATEST_SHARE * everything.target_count))
        if latest.target_count:
            fit(Stage(model, model.stage_batches(latest), latest.target_count, 1))


@devices.on_one_device
def _fitted_head(model: SessionNetwork, unseen: Sessions) -> list[np.ndarray]:
    """The head's weights after it has learnt from `unseen`."""
    head = model.head
    assert head is not None
    seed = model.settings.seed or 0
    with _with_some_items_cold(model, head, seed) as is_cold:
        head_training.fit_head(head, lambda: ranker_with_head(model, is_cold), unseen, seed)
    return head.get_weights()


@contextlib.contextmanager
def _with_some_items_cold(model: SessionNetwork, head: CountingHead, seed: int) -> Iterator[np.ndarray | None]:
    """A model with a catalogue forgets some items' clicks for a while. Gives [items] whether one then has none.

    So its head learns what a new item is worth even from a log in which none arrived.
    """
    if model.content_shape is None:
        yield None
        return
    table = model.item_space.table
    learnt_rows = table.numpy()
    counted = head.counted
    random = np.random.default_rng(seed)
    is_forgotten = random.random(len(learnt_rows)) < newcomers.forgotten_share(model.vocabulary, model.newcomers)
    rows = learnt_rows.copy()
    rows[is_forgotten] = random.normal(0, FIRST_SPREAD, rows[is_forgotten].shape)
    table.assign(rows)
    head.count(counted.filter_events(~is_forgotten[counted.items]))
    try:
        yield head.counts().clicks == 0
    finally:
        table.assign(learnt_rows)
        head.count(counted)


def _as_read_by(model: SessionNetwork, sessions: Sessions) -> Sessions:
    """Indexed by its vocabulary, and a visit at a time unless it learns across visits."""
    indexed = sessions.indexed_by(model.vocabulary)
    return indexed if model.vocabulary.spans_visits else indexed.by_visit()


def _count(head: CountingHead, newest: Sessions, everything: Sessions) -> None:
    """A log of under half the counted clicks is taken to be a part, and its newest sessions are added."""
    if 2 * len(everything.items) >= len(head.counted.items):
        head.count(everything)
        return
    if newest.visits is not None:
        # A user's earlier visits are counted already.
        is_counted = (newest.positions < newest.context[newest.owners]) & (newest.context[newest.owners] > 1)
        newest = newest.filter_events(~is_counted)
    head.count(head.counted.followed_by(newest))


def _train(model: SessionNetwork, sessions: Sessions, epochs: int, fit: Fit) -> None:
    averaging = [WeightAverage(min(_AVERAGED_EPOCHS, epochs))] if model.settings.average_weights else []
    fit(Stage(model, model.stage_batches(sessions), sessions.target_count, epochs, averaging))
