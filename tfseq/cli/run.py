"""What `train`, `pipeline` and `demo` share."""

import contextlib
import importlib.util
from typing import TYPE_CHECKING

from tfseq.cli.terminal import chatter_to, counted, say
from tfseq.errors import InputError, ModelRefusedError, UpToDateError

if TYPE_CHECKING:
    from tfseq.config import Config


def has_tfx() -> bool:
    return importlib.util.find_spec("tfx") is not None


def run_and_report(config: "Config", through_tfx: bool) -> None:
    with contextlib.ExitStack() as locks:
        _run_and_report(config, through_tfx, locks)


def _run_and_report(config: "Config", through_tfx: bool, locks: contextlib.ExitStack) -> None:
    from tfseq.workflows.layout import Run
    from tfseq.workflows.prepare import prepare
    from tfseq.workflows.prune import remove_leftovers

    if through_tfx and set(str(config.output)) & set("*?["):
        raise InputError(f"{config.output}: TFX takes *, ? and [ in a path for a pattern. Change `output`.")
    run = Run(config.output)
    if is_locked := run.run_lock.exists():
        locks.enter_context(run.running())
    say(f"Reading {config.data.events}")
    # Before anything is written, so that bad input leaves earlier output as it was.
    prepared = prepare(config)
    if not is_locked:
        locks.enter_context(run.running())
    remove_leftovers(run)
    log = prepared.facts.log
    say(f"Read {log.events:,} events, {log.sessions:,} sessions and {log.items:,} items")
    for note in prepared.facts.notes:
        say(f"Note: {note}")
    if log.dropped:
        say(f"Dropped rows: {counted(log.dropped)}")
    if prepared.plan.kind == "unchanged":
        say(UpToDateError(prepared.plan.live))
        return
    with chatter_to(run.log_file):
        if through_tfx:
            from tfseq.tfx.local import run_pipeline

            del prepared  # ExampleGen reads the log itself
            outcome = run_pipeline(config)
        else:
            from tfseq.workflows.train import train

            outcome = train(config, prepared)

    validation = "Validation: the newest clicks, before the model learnt from them"
    for title, evaluation in ((validation, outcome.validation), ("Test: the served model", outcome.test)):
        if evaluation:
            say(f"\n{title}\n{evaluation.text(with_slices=False)}")
    say(f"\nReport: {run.report_file}")
    if outcome.version is None:
        raise ModelRefusedError(f"the model was not pushed: {'; '.join(outcome.objections)}.")
    say(f"Pushed: {run.serving / str(outcome.version)}")
