"""A run's first step that writes. It brings the folder in line with the log, and may end the run."""

from tfseq.config import Config
from tfseq.errors import ModelRefusedError, UpToDateError
from tfseq.export.versions import read_manifest
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps.prepare import Prepared
from tfseq.workflows.store import privacy, set_aside
from tfseq.workflows.store.layout import Run
from tfseq.workflows.tasks import task_of


def screen(config: Config, prepared: Prepared) -> None:
    """Raises unless the plan is to train."""
    run = Run(config.output)
    plan = prepared.plan
    suspects = prepared.suspects
    run.folder.mkdir(parents=True, exist_ok=True)
    with run.publishing():
        privacy.remove_reader_keys(run)
        if not config.gate.accept_events:
            set_aside.write_spans(run, suspects.spans + suspects.absent)
        has_forgotten = prepared.whole_log is not None and privacy.forget_removed_readers(run, prepared.whole_log)
        log = prepared.facts.log
        is_personal = task_of(config).stores_histories or "user" in log.columns | log.further_columns
        if has_forgotten or (plan.trains and is_personal):
            privacy.remove_pipeline_histories(run)
    if plan.action == "refuse":
        _refuse(config, prepared)
    if plan.action == "nothing":
        if plan.unreported:
            _report_killed_run(config, prepared, plan.unreported)
        if plan.has_other_catalogue:
            raise UpToDateError(
                f"Nothing to train: {plan.cause}. But data.items differs from the catalogue of version {plan.live}. "
                "Run `tfseq refresh` with this config to serve it."
            )
        raise UpToDateError(f"Nothing to do: {plan.cause}. Version {plan.live} stays live.")


def _refuse(config: Config, prepared: Prepared) -> None:
    plan = prepared.plan
    objection = f"{plan.cause}. Mend the log"
    if not plan.cause:
        objection = "; ".join(map(str, prepared.suspects.fresh))
        objection += ". They are set aside, and later runs go on without them until they are mended"
    objection += ". If they are right, run once with --set gate.accept_events=true"
    Outcome.of(config, prepared.facts, [objection], None, anomalies=plan.anomalies).write(Run(config.output))
    raise ModelRefusedError(f"the events are suspect, so no model was trained: {objection}.")


def _report_killed_run(config: Config, prepared: Prepared, training_key: str) -> None:
    # Not at the top, so that a run with nothing to do need not wait for TensorFlow.
    from tfseq.workflows.steps.release import conclude

    run = Run(config.output)
    live = prepared.plan.live
    validation = read_manifest(run.serving / str(live))["validation"]
    outcome = Outcome.of(config, prepared.facts, [], validation, version=live)
    conclude(outcome, config, run.candidate(training_key), prepared.test)
