"""Trains the model that is judged, and from it the final one."""

import json
import math
import time
from typing import Any

import keras

from tfseq.config import Config
from tfseq.data.log import Split
from tfseq.data.sessions import Sessions
from tfseq.data.vocabulary import Vocabulary
from tfseq.export.saved_model import export_model
from tfseq.models.gru4rec import GRU4Rec
from tfseq.progress import Progress, logger
from tfseq.workflows.layout import Candidate


def fit_candidate(
    config: Config, split: Split, train_items: Vocabulary, all_items: Vocabulary, candidate: Candidate
) -> None:
    """Fills `candidate`. Its judged model has seen nothing of the validation slice, not even its items."""
    about = {"config": config.model_dump(mode="json"), "data_digest": split.digest()}
    settings: dict[str, Any] = config.model.model_dump() | {"seed": config.model.seed or 0}
    judged = GRU4Rec(train_items, **settings)
    logger.info("Training on %s clicks", f"{split.train.target_count:,}")
    history = {"judged": _fit(judged, split.train, config.model.epochs)}
    export_model(judged, candidate.judged, about)

    final = judged.grown(all_items)
    logger.info("Learning from the newest %s clicks too", f"{split.validation.target_count:,}")
    # Many epochs on the slice alone would overfit it. A few, then one over everything, ranked later clicks best.
    history["final"] = _fit(final, split.validation, math.ceil(config.model.epochs / 4))
    history["final"] += _fit(final, split.train.followed_by(split.validation), 1)
    export_model(final, candidate.final, about)
    final.save(candidate.keras_file)
    candidate.history_file.write_text(json.dumps(history))


def _fit(model: GRU4Rec, sessions: Sessions, epochs: int) -> list[dict[str, float]]:
    recorder = _EpochRecorder(sessions.target_count)
    model.fit(model.batches(sessions), epochs=epochs, shuffle=False, verbose=0, callbacks=[recorder])
    return recorder.epochs


class _EpochRecorder(keras.callbacks.Callback):
    """Shows progress, and keeps each epoch's loss and speed."""

    def __init__(self, clicks: int) -> None:
        super().__init__()
        self._clicks = clicks
        self.epochs: list[dict[str, float]] = []

    def on_train_begin(self, logs: Any = None) -> None:
        self._progress = Progress("training", self.params["epochs"] * self.params["steps"])

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._progress.advance()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        seconds = time.monotonic() - self._started
        self.epochs.append({"loss": logs["loss"], "seconds": seconds, "clicks_per_second": self._clicks / seconds})
