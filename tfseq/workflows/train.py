"""The pipeline's steps in one process, without TFX."""

from tfseq.config import Config
from tfseq.evaluation import gate
from tfseq.support.progress import Stopwatch, logger
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps import release
from tfseq.workflows.steps.fit import fit_candidate
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.steps.review import review_of
from tfseq.workflows.steps.screen import screen


def train(config: Config, prepared: Prepared) -> Outcome:
    split = prepared.split
    plan = prepared.plan
    stopwatch = Stopwatch()
    stopwatch.start("screen")
    screen(config, prepared)
    stopwatch.start("train")
    all_items = split.all_sessions().vocabulary
    candidate = fit_candidate(config, plan, split, split.train.as_sessions().vocabulary, all_items)

    logger.info("Evaluating")
    stopwatch.start("review")
    review, _ = review_of(candidate, split.validation, config, plan)
    least_lift = config.gate.min_lift - review.lift_allowance
    objections = gate.lift_objections(review.validation, least_lift) + review.objections
    stopwatch.start("publish")
    version = None if objections else release.publish(candidate, config, review)
    if version is None and not objections:
        objections = [release.ROLLED_BACK_MEANWHILE]
    stopwatch.start("test")
    outcome = Outcome.of(
        config, prepared.facts, objections, review.validation, version=version, anomalies=plan.anomalies
    )
    return release.conclude(outcome, config, candidate, prepared.test, stopwatch)
