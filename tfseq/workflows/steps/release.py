"""Publishes a candidate that has passed its review, and measures what was published."""

import json
from dataclasses import asdict

from tfseq.config import Config
from tfseq.data.log import HasSessions
from tfseq.evaluation.protocols import measure
from tfseq.export import blocking, saved_model
from tfseq.support.progress import Stopwatch
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps.review import Review
from tfseq.workflows.store import set_aside
from tfseq.workflows.store.layout import Candidate, Run
from tfseq.workflows.store.lineage import Lineage
from tfseq.workflows.store.models import add_version
from tfseq.workflows.store.prune import remove_checkpoints

ROLLED_BACK_MEANWHILE = "a rollback replaced the live model during this run. Run again to go on from the restored one"


def publish(candidate: Candidate, config: Config, review: Review) -> int | None:
    """Makes the final model, under the run's block list, the newest served version.

    Returns its number, or None if a rollback has come in between.
    """
    run = Run(config.output)
    with run.publishing():
        if Lineage.of(run.serving).live_origin() != review.replaces:
            return None
        blocking.block(candidate.final, blocking.read_block_list(run.block_list))
        version = add_version(candidate, config, {"validation": asdict(review.validation), "replaces": review.replaces})
        if config.gate.accept_events:
            set_aside.write_spans(run, [])
    return version


def conclude(
    outcome: Outcome,
    config: Config,
    candidate: Candidate,
    test: HasSessions | None,
    stopwatch: Stopwatch | None = None,
) -> Outcome:
    """Adds the training's record and the served model's test figures, writes the report, and ends the run."""
    run = Run(config.output)
    additions = json.loads(candidate.record_file.read_text())
    if outcome.version is not None and test is not None:
        served = saved_model.load(run.serving / str(outcome.version))
        additions["test"] = measure({"model": served}, test, goal=config.gate.goal).evaluation()
    additions["seconds"] = stopwatch.seconds() if stopwatch else {}
    outcome = Outcome(**dict(outcome) | additions)
    outcome.write(run)
    remove_checkpoints(run)
    return outcome
