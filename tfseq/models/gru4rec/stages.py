"""The stages in which GRU4Rec learns. Its head needs clicks that the GRU has not seen, so the newest come last."""

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import UNKNOWN
from tfseq.layers.reranking_head import RerankingHead
from tfseq.models.gru4rec import head_training
from tfseq.models.gru4rec.replayer import Replayer
from tfseq.ops import devices
from tfseq.ranking.reranking import RerankingRanker
from tfseq.training.fitting import Fit, Stage
from tfseq.training.weight_average import WeightAverage

if TYPE_CHECKING:
    from tfseq.models.gru4rec.model import GRU4Rec

# A run of few epochs holds out less, so that the head's time shrinks with the GRU's.
_HEAD_SHARE, _HEAD_SHARE_PER_EPOCH = 0.2, 0.04
# Of the counted clicks. Fewer teach a fitted head too little to pay for compiling it.
_LEAST_HEAD_SHARE = 0.01
_AVERAGED_EPOCHS = 3


def learn(model: "GRU4Rec", sessions: Sessions, epochs: int, fit: Fit) -> None:
    """The first epochs leave out the newest sessions, on which the head is then fitted."""
    sessions, head = sessions.indexed_by(model.vocabulary), model.head
    share, later_epochs = min(_HEAD_SHARE, _HEAD_SHARE_PER_EPOCH * epochs), 3 * epochs // 7
    older, newest = sessions.divided(min(int(share * sessions.target_count), head_training.MOST_CLICKS))
    if head is not None and model.optimizer.iterations > 0:
        if not head.is_adapted() and newest.target_count >= head_training.LEAST_CLICKS:
            warnings.warn("a head needs clicks that the GRU has not seen: fit a new model to get one", stacklevel=3)
        _train(model, sessions, epochs, fit)
        _count(head, sessions, sessions)
    elif head is None or newest.target_count < head_training.LEAST_CLICKS:
        _train(model, sessions, epochs, fit)
        if head is not None:
            head.count(sessions)
    else:
        model.sampled_loss.sample_by(np.bincount(older.items[older.items != UNKNOWN], minlength=len(older.ids)))
        _train(model, older, epochs - later_epochs, fit)
        model.sampled_loss.sample_by(model.vocabulary.counts)
        head.count(older)
        take_in(model, newest, sessions, math.ceil(epochs / 4), later_epochs, fit)


def take_in(
    model: "GRU4Rec", newest: Sessions, everything: Sessions, passes: int, epochs: int, fit: Fit, replayed: int = 0
) -> None:
    """Makes so many `passes` over `newest`, which the model has not seen, and then `epochs` over `everything`.

    If `replayed` is given, those epochs take only so many of the newest targets.
    """
    if (head := model.head) is not None:
        unseen = newest.indexed_by(model.vocabulary)
        is_worth_fitting = not head.is_adapted() or unseen.target_count >= _LEAST_HEAD_SHARE * len(head.counted.items)
        if is_worth_fitting and not fit.is_replaying:
            head.set_weights(_fitted_head(model, unseen))
        _count(head, unseen, everything.indexed_by(model.vocabulary))
    fit(Stage(model, model.stage_batches(newest), newest.target_count, passes))
    if epochs:
        _train(model, everything.divided(replayed or everything.target_count)[1], epochs, fit)


@devices.on_one_device
def _fitted_head(model: Any, unseen: Sessions) -> list[np.ndarray]:
    head_training.fit_head(
        model.head, lambda: RerankingRanker(Replayer(model), model.head), unseen, model.settings.seed or 0
    )
    return model.head.get_weights()


def _count(head: RerankingHead, newest: Sessions, everything: Sessions) -> None:
    """A log of under half the counted clicks is taken to be a part, and its newest sessions are added."""
    is_whole = 2 * len(everything.items) >= len(head.counted.items)
    head.count(everything if is_whole else head.counted.followed_by(newest))


def _train(model: "GRU4Rec", sessions: Sessions, epochs: int, fit: Fit) -> None:
    averaging = [WeightAverage(min(_AVERAGED_EPOCHS, epochs))] if model.settings.average_weights else []
    fit(Stage(model, model.stage_batches(sessions), sessions.target_count, epochs, averaging))
