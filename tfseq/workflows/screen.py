"""Looks at a run's events through the live model's eyes, before any training."""

import numpy as np

from tfseq.config import Config
from tfseq.errors import ModelRefusedError, UpToDateError
from tfseq.evaluation import gate
from tfseq.evaluation.protocols import measure
from tfseq.export.versions import read_manifest
from tfseq.workflows import set_aside
from tfseq.workflows.layout import Run
from tfseq.workflows.outcome import Outcome
from tfseq.workflows.prepare import Prepared
from tfseq.workflows.release import MAX_VALIDATION_READS, conclude, live_ranker


def screen(config: Config, prepared: Prepared) -> None:
    """Raises if there is nothing to learn, or if the events are suspect. New ones are then set aside."""
    run, plan = Run(config.output), prepared.plan
    if plan.kind == "unchanged":
        if plan.unreported:
            validation = read_manifest(run.serving / str(plan.live))["validation"]
            outcome = Outcome.of(config, prepared.facts, [], validation, version=plan.live)
            conclude(outcome, config, run.candidate(plan.unreported), prepared.test)
        raise UpToDateError.at(plan.live)
    if plan.live is None or config.gate.accept_events:
        return
    evaluation, suspicions = None, plan.suspicions
    if plan.recorded and not suspicions:
        events = prepared.screened
        ranks = measure({"model": live_ranker(run, events)}, events, max_reads=MAX_VALIDATION_READS)
        evaluation = ranks.evaluation()
        suspicions = gate.suspicions(ranks, plan.recorded, config.gate.suspect_share, is_unseen=plan.kind == "new")
    if not suspicions:
        return
    advice = "Mend the log"
    if new := prepared.new_events:
        set_aside.add(run, new.events_at(np.arange(len(new.times))))
        advice = f"The {len(new.times):,} new events are set aside, and later runs go on without them"
    objections = [f"{'; '.join(suspicions)}. {advice}. If they are right, run once with --set gate.accept_events=true"]
    Outcome.of(config, prepared.facts, objections, evaluation, anomalies=plan.anomalies).write(run)
    raise ModelRefusedError(f"the events are suspect, so no model was trained: {objections[0]}.")
