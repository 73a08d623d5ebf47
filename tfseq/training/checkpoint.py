"""Records a run's training epoch by epoch, so that the next run can go on where a killed one stopped."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfseq.support.atomic import atomically
from tfseq.support.progress import Progress, logger
from tfseq.training.fitting import Fit, Stage
from tfseq.training.weight_average import WeightAverage

Epochs = list[dict[str, float]]


class ResumableFit(Fit):
    """Saves a checkpoint after each epoch, and resumes from one that it finds.

    The same settings and data give the same stages, so a checkpoint need only count them.

    Args:
        file: the checkpoint, an `.npz` that need not exist yet.
        on_saved: called after each checkpoint.
    """

    def __init__(self, file: Path, on_saved: Callable[[], None]) -> None:
        self._file = file
        self._on_saved = on_saved
        self._stage = 0
        self.history: dict[str, Epochs] = {"judged": [], "final": []}
        self.model_name = "judged"
        self.is_replaying = file.exists()

    def __call__(self, stage: Stage) -> None:
        self._stage += 1
        done = self._restore(stage) if self.is_replaying else 0
        if done >= stage.epochs:
            return

        def after_epoch(epoch: int, record: dict[str, float]) -> None:
            self.history[self.model_name].append(record | {"stage": self._stage})
            # Keras and the stage's callbacks still change the weights after the last one.
            if epoch + 1 < stage.epochs and not stage.model.stop_training:
                self._save(stage, epoch + 1)

        stage.run(_EpochRecorder(stage.clicks, stage.epochs - done, after_epoch), initial_epoch=done)
        self._save(stage, stage.epochs)

    def _save(self, stage: Stage, epochs: int) -> None:
        place = json.dumps({"stage": self._stage, "epochs": epochs, "history": self.history})
        unfinished_averages = _averages(stage) if epochs < stage.epochs else []
        sums = [total for average in unfinished_averages for total in average.sums]
        with atomically(self._file) as draft, draft.open("wb") as file:
            np.savez(file, *map(keras.ops.convert_to_numpy, [*_variables(stage), *sums]), place=place)
        self._on_saved()

    def _restore(self, stage: Stage) -> int:
        """How many of the stage's epochs are done."""
        with np.load(self._file, allow_pickle=False) as stored:
            place = json.loads(str(stored["place"]))
            if self._stage < place["stage"]:
                return stage.epochs
            arrays = (stored[f"arr_{number}"] for number in range(len(stored.files) - 1))
            for variable, values in zip(_variables(stage), arrays, strict=False):
                variable.assign(values)
            for average in _averages(stage):
                average.sums = list(arrays)
        self.history = place["history"]
        self.is_replaying = False
        logger.info("Resuming from a checkpoint, after %d epochs", sum(map(len, self.history.values())))
        return place["epochs"]


def _variables(stage: Stage) -> list[keras.Variable]:
    stage.model.build_optimizer()
    return [*stage.model.variables, *stage.model.optimizer.variables]


def _averages(stage: Stage) -> list[WeightAverage]:
    return [callback for callback in stage.callbacks if isinstance(callback, WeightAverage)]


class _EpochRecorder(keras.callbacks.Callback):
    """Shows progress, and hands on each epoch's loss and speed."""

    def __init__(self, clicks: int, epochs: int, after_epoch: Callable[[int, dict[str, float]], None]) -> None:
        super().__init__()
        self._clicks = clicks
        self._epochs = epochs
        self._after_epoch = after_epoch

    def on_train_begin(self, logs: Any = None) -> None:
        self._progress = Progress("training", self._epochs * self.params["steps"])

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._progress.advance()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        seconds = time.monotonic() - self._started
        self._after_epoch(
            epoch, {"loss": logs["loss"], "seconds": seconds, "clicks_per_second": self._clicks / seconds}
        )
