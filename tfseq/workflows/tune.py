"""Searches for better model settings with Optuna. It sees neither the test file nor the slice that the gate uses."""

import gc
import hashlib
import time
from dataclasses import dataclass
from typing import Any

import keras
import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from tfseq.config import Config
from tfseq.data.log import Split
from tfseq.errors import InputError
from tfseq.evaluation.protocols import measure
from tfseq.models.registry import model_class
from tfseq.ops import devices
from tfseq.support.progress import logger
from tfseq.training.fitting import Fit, Stage
from tfseq.workflows.steps.review import MAX_VALIDATION_READS
from tfseq.workflows.store.layout import Run
from tfseq.workflows.tasks import task_of

_NAME_CHARACTERS = 16
_RANDOM_TRIALS = 5
_TRIALS_BEFORE_PRUNING = 2


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, Any]  # the best that were found
    mrr: float
    first_mrr: float  # of the config as it is
    trials: dict[str, int]  # by how they ended, earlier searches' included


class _OutOfTime(Exception):
    pass


def tune(config: Config, split: Split, fixed: set[str], deadline: float, most_trials: int | None) -> Tuning:
    """Goes on with any earlier search of the same data and settings. `deadline` is on the monotonic clock."""
    space = {name: span for name, span in config.model.search_space().items() if name not in fixed}
    if not space:
        raise InputError(f"the config sets all that tune would vary: {', '.join(sorted(fixed))}. Remove some.")
    logger.info("Device: %s", devices.description(devices.strategy_named("one")))
    task = task_of(config)
    train, held_out = task.tuning_split(split)
    catalogue = task.shop_catalogue()
    goal = config.gate.goal
    items = train.as_sessions().vocabulary.with_catalogue(catalogue)
    searched = f"{config.model!r}{space}{split.digest()}{goal or ''}{'' if catalogue is None else catalogue.digest}"
    search_key = hashlib.sha256(searched.encode()).hexdigest()
    study = _study(config, search_key[:_NAME_CHARACTERS])

    def objective(trial: optuna.Trial) -> float:
        chosen = {name: _suggest(trial, name, *span) for name, span in space.items()}
        fit = _WatchedFit(trial, task.watched_part(held_out), deadline)
        model = model_class(config.model).learn(config.model.seeded() | chosen, train, items, fit)
        rankers = {"model": model.informed_of(held_out).ranker()}
        ranks = measure(rankers, held_out, max_reads=MAX_VALIDATION_READS, goal=goal)
        return ranks.evaluation().figures["model"]["mrr"]

    def ended(*states: TrialState) -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(deepcopy=False, states=states)

    while time.monotonic() < deadline:
        if most_trials and len(ended(TrialState.COMPLETE, TrialState.PRUNED)) >= most_trials:
            break
        # A killed search may have left it waiting.
        if not ended(TrialState.COMPLETE, TrialState.WAITING):
            study.enqueue_trial({name: _first_of(getattr(config.model, name)) for name in space})
        study.optimize(objective, 1, catch=[_OutOfTime], callbacks=[_announce])
        gc.collect()
    complete = ended(TrialState.COMPLETE)
    if not complete:
        raise InputError("the time ran out before one model was trained. Raise --minutes, or lower model.epochs.")
    best = {name: _rounded(value) for name, value in study.best_params.items()}
    counts = {"finished": len(complete), "pruned": len(ended(TrialState.PRUNED))}
    return Tuning(best, study.best_value, complete[0].values[0], counts)


def _suggest(trial: optuna.Trial, name: str, low: float, high: float) -> float:
    if isinstance(low, int):
        return trial.suggest_int(name, low, int(high), log=True)
    return trial.suggest_float(name, low, high, log=low > 0)


def _first_of(setting: Any) -> Any:
    """A setting with a value for each layer is searched as one number."""
    return setting[0] if isinstance(setting, tuple) else setting


def _rounded(setting: Any) -> Any:
    return float(f"{setting:.3g}") if isinstance(setting, float) else setting


def _study(config: Config, name: str) -> optuna.Study:
    file = Run(config.output).tuning / f"{name}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(file), JournalFileOpenLock(str(file))))
    study = optuna.create_study(
        storage=storage,
        study_name=name,
        direction="maximize",
        load_if_exists=True,
        pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING),
    )
    # With one seed, a resumed search would draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(
        n_startup_trials=_RANDOM_TRIALS, seed=(config.model.seed or 0) + len(study.trials)
    )
    return study


def _announce(_: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
    ending = {TrialState.PRUNED: "pruned", TrialState.FAIL: "out of time"}.get(trial.state)
    settings = ", ".join(f"{name} {value:.3g}" for name, value in trial.params.items())
    logger.info("Trial %d, %s: %s", trial.number + 1, ending or f"MRR {100 * trial.values[0]:.2f}", settings)


class _WatchedFit(Fit):
    """Ends a trial that lags behind the others at the same epoch, or that runs past the deadline."""

    def __init__(self, trial: optuna.Trial, watched: Any, deadline: float) -> None:
        self._trial = trial
        self._watched = watched
        self._deadline = deadline
        self._epochs = 0

    def __call__(self, stage: Stage) -> None:
        watcher = keras.callbacks.LambdaCallback(on_epoch_end=self._judge, on_train_batch_end=self._check_time)
        if stage.validation_data is None:
            stage = stage._replace(validation_data=stage.model.batches(self._watched))
        stage.run(watcher)

    def _check_time(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime

    def _judge(self, epoch: int, logs: dict[str, float]) -> None:
        self._epochs += 1
        self._trial.report(logs.get("val_mrr", -logs["val_loss"]), self._epochs)
        if self._trial.should_prune():
            raise optuna.TrialPruned
