"""The pipeline's steps in one process, without TFX."""

import tempfile
from pathlib import Path

from tfseq.config import Config
from tfseq.evaluation import gate
from tfseq.progress import Stopwatch, logger
from tfseq.workflows import release
from tfseq.workflows.fit import fit_candidate
from tfseq.workflows.layout import Candidate, Run
from tfseq.workflows.outcome import Outcome
from tfseq.workflows.prepare import Prepared
from tfseq.workflows.screen import screen


def train(config: Config, prepared: Prepared) -> Outcome:
    run, split, stopwatch = Run(config.output), prepared.split, Stopwatch()
    run.folder.mkdir(parents=True, exist_ok=True)
    stopwatch.start("screen")
    screen(config, prepared)
    with tempfile.TemporaryDirectory(prefix=".candidate-", dir=run.folder) as folder:
        candidate = Candidate(Path(folder))
        stopwatch.start("train")
        all_items = split.train.followed_by(split.validation).vocabulary
        fit_candidate(config, prepared.plan, split, split.train.vocabulary, all_items, candidate)
        training = candidate.history()

        logger.info("Evaluating")
        stopwatch.start("review")
        review, _ = release.review(candidate, split.validation, config, prepared.plan)
        objections = gate.lift_objections(review.validation, config.gate.min_lift) + review.objections
        stopwatch.start("publish")
        version = None if objections else release.publish(candidate, config, review)

    stopwatch.start("test")
    test = release.measure_served(run, version, prepared.test)
    rest = {"version": version, "test": test, "training": training, "seconds": stopwatch.seconds()}
    outcome = Outcome.of(config, prepared.facts, objections, review.validation, **rest)
    outcome.write(run)
    return outcome
