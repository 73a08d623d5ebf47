"""Trains the model that is judged, and from it the final one."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import keras
import tensorflow as tf

from tfseq.config import Config
from tfseq.data.log import Split
from tfseq.data.vocabulary import Vocabulary
from tfseq.export.saved_model import export_model
from tfseq.models.base import Fit
from tfseq.models.registry import MODELS
from tfseq.progress import Progress, logger
from tfseq.workflows.layout import Candidate, Run
from tfseq.workflows.plan import Plan
from tfseq.workflows.release import load_kept

Epochs = list[dict[str, float]]


def fit_candidate(
    config: Config, plan: Plan, split: Split, train_items: Vocabulary, all_items: Vocabulary, candidate: Candidate
) -> None:
    """Fills `candidate`. Its judged model has learnt nothing from the validation slice."""
    about = {"config": config.model_dump(mode="json"), "data_digest": split.digest(), "learnt": asdict(plan.learnt)}
    settings = config.model.model_dump() | {"seed": config.model.seed or 0}
    history: dict[str, Epochs] = {"judged": [], "final": []}
    if plan.learnt.is_warm:
        logger.info("Continuing from version %s with %s new clicks", plan.live, f"{plan.fresh_targets:,}")
        judged = load_kept(Run(config.output)).informed_of(split.train)
        if plan.keeps_absent_items:
            train_items, all_items = map(judged.items_with, (train_items, all_items))
        if (fresh := Split(*split.train.divided(plan.fresh_targets))).validation.target_count:
            judged = judged.learn_newest(fresh, train_items, recording_to(history["judged"]))
    else:
        logger.info("Training on %s clicks", f"{split.train.target_count:,}")
        judged = MODELS[config.model.type].learn(settings, split.train, train_items, recording_to(history["judged"]))
    export_model(judged, candidate.judged, about)

    logger.info("Learning from the newest %s clicks too", f"{split.validation.target_count:,}")
    final = judged.learn_newest(split, all_items, recording_to(history["final"]))
    export_model(final, candidate.final, about)
    final.save(candidate.keras_file)
    candidate.history_file.write_text(json.dumps(history))


def recording_to(record: Epochs) -> Fit:
    def fit(
        model: keras.Model,
        batches: tf.data.Dataset,
        clicks: int,
        epochs: int,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        validation_data: tf.data.Dataset | None = None,
    ) -> None:
        callbacks = [_EpochRecorder(clicks, record), *callbacks]
        model.fit(
            batches, epochs=epochs, shuffle=False, verbose=0, callbacks=callbacks, validation_data=validation_data
        )

    return fit


class _EpochRecorder(keras.callbacks.Callback):
    """Shows progress, and keeps each epoch's loss and speed."""

    def __init__(self, clicks: int, record: Epochs) -> None:
        super().__init__()
        self._clicks, self._record = clicks, record

    def on_train_begin(self, logs: Any = None) -> None:
        self._progress = Progress("training", self.params["epochs"] * self.params["steps"])

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._progress.advance()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        seconds = time.monotonic() - self._started
        self._record.append({"loss": logs["loss"], "seconds": seconds, "clicks_per_second": self._clicks / seconds})
