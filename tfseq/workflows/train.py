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


def train(config: Config, prepared: Prepared) -> Outcome:
    run, split, stopwatch = Run(config.output), prepared.split, Stopwatch()
    run.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".candidate-", dir=run.folder) as folder:
        candidate = Candidate(Path(folder))
        stopwatch.start("train")
        all_items = split.train.followed_by(split.validation).vocabulary
        fit_candidate(config, split, split.train.vocabulary, all_items, candidate)
        training = candidate.history()

        logger.info("Evaluating")
        stopwatch.start("review")
        review, _ = release.review(candidate, split.validation)
        objections = gate.lift_objections(review.validation, config.gate.min_lift) + review.final_objections
        stopwatch.start("publish")
        version = None if objections else release.publish(candidate, run, review)

    stopwatch.start("test")
    outcome = Outcome(
        version=version,
        objections=objections,
        validation=review.validation,
        test=release.measure_served(run, version, prepared.test),
        data=prepared.facts,
        training=training,
        seconds=stopwatch.seconds(),
        config=config.model_dump(mode="json"),
    )
    outcome.write(run)
    return outcome
