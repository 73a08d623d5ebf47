"""Measures a run's model beside every baseline."""

from dataclasses import replace
from pathlib import Path

from tfseq.config import Config
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError
from tfseq.evaluation.figures import Evaluation
from tfseq.evaluation.replay import evaluate
from tfseq.export import saved_model
from tfseq.export.versions import read_manifest
from tfseq.models.baselines import BASELINES
from tfseq.progress import logger
from tfseq.ranking import Ranker
from tfseq.workflows.layout import Run
from tfseq.workflows.prepare import Prepared


def compare(config: Config, prepared: Prepared, served: Path, cutoff: int, with_baselines: bool) -> Evaluation:
    """The `served` model on the test sessions; without any, its judged twin on the validation slice."""
    train, validation = prepared.split
    if prepared.test is not None:
        logger.info("Version %s, on the test sessions", served.name)
        model, seen, unseen = served, train.followed_by(validation), prepared.test
    elif read_manifest(served).get("data_digest") == prepared.split.digest():
        logger.info("Version %s before it learnt from the newest clicks, on those clicks", served.name)
        model, seen, unseen = Run(config.output).judged(served.name), train, validation
    else:
        raise InputError(
            f"{config.data.events}: the log or its settings have changed since version {served.name} was trained, "
            "so its newest clicks may not be new to the model. Train again, or set data.test_events."
        )
    evaluation = evaluate(saved_model.load(model), unseen, cutoff)
    return beside_baselines(evaluation, seen, unseen) if with_baselines else evaluation


def beside_baselines(evaluation: Evaluation, seen: Sessions, unseen: Sessions) -> Evaluation:
    figures = dict(evaluation.figures)
    for name, baseline in BASELINES.items():
        logger.info("Baseline: %s", name)
        figures[name] = evaluate(Ranker(baseline(seen)), unseen, evaluation.cutoff).figures["model"]
    return replace(evaluation, figures=figures)
