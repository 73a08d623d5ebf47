"""What `train`, `pipeline` and `demo` share."""

import contextlib
import importlib.util
from typing import TYPE_CHECKING

from tfseq.cli.terminal import chatter_to, counted, say
from tfseq.errors import InputError, UpToDateError

if TYPE_CHECKING:
    from tfseq.config import Config
    from tfseq.workflows.report.outcome import Outcome


def has_tfx() -> bool:
    return importlib.util.find_spec("tfx") is not None


def run_and_report(config: "Config", through_tfx: bool) -> None:
    from tfseq.workflows.store.layout import Run, with_local_output

    if through_tfx and set(str(config.output)) & set("*?["):
        raise InputError(f"{config.output}: TFX takes *, ? and [ in a path for a pattern. Change `output`.")
    with with_local_output(config, to_train=True) as local, contextlib.ExitStack() as locks:
        try:
            outcome = _run(local, through_tfx, locks)
        except UpToDateError as nothing_to_do:
            say(nothing_to_do)
            return
    validation = f"Validation: the newest {config.model.words.clicks}, before the model learnt from them"
    run = Run(config.output)
    for title, evaluation in ((validation, outcome.validation), ("Test: the served model", outcome.test)):
        if evaluation:
            say(f"\n{title}\n{evaluation.text(with_slices=False)}")
    say(f"\nReport: {run.report_file}")
    outcome.raise_if_refused()
    say(f"Pushed: {run.serving / str(outcome.version)}")


def _run(config: "Config", through_tfx: bool, locks: contextlib.ExitStack) -> "Outcome":
    from tfseq.workflows.steps.prepare import prepare
    from tfseq.workflows.steps.screen import screen
    from tfseq.workflows.store.layout import Run
    from tfseq.workflows.store.prune import remove_leftovers

    run = Run(config.output)
    is_locked = run.run_lock.exists()
    if is_locked:
        locks.enter_context(run.running())
    say(f"Reading {config.data.events}")
    # Before anything is written, so that bad input leaves earlier output as it was.
    prepared = [prepare(config)]  # In a list, so that whoever takes it out can free its memory.
    if not is_locked:
        locks.enter_context(run.running())
    remove_leftovers(run)
    facts = prepared[0].facts
    plan = prepared[0].plan
    words = config.model.words
    log = facts.log
    say(f"Read {log.events:,} events, {log.sessions:,} {words.sessions} and {log.items:,} {words.items}")
    if facts.log.types:
        say(f"Event types: {', '.join(f'{count:,} {name!r}' for name, count in facts.log.types.items())}")
    if facts.log.catalogue:
        say(f"Catalogue: {facts.log.catalogue}")
    for note in facts.log.notes + facts.notes:
        say(f"Note: {note}")
    for anomaly in plan.anomalies:
        say(f"Anomaly: {anomaly}")
    if facts.log.dropped:
        say(f"Dropped rows: {counted(facts.log.dropped)}")
    if not (plan.trains or plan.unreported):
        # It ends the run, before TensorFlow or TFX is loaded.
        screen(config, prepared[0])
    with chatter_to(run.log_file):
        if through_tfx:
            from tfseq.tfx.local import run_pipeline

            return run_pipeline(config, prepared.pop)
        from tfseq.workflows.train import train

        return train(config, prepared.pop())
