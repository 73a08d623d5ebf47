"""What `train`, `pipeline` and `demo` share."""

import importlib.util
from typing import TYPE_CHECKING

from tfseq.cli.terminal import chatter_to, counted, say
from tfseq.errors import InputError, ModelRefusedError

if TYPE_CHECKING:
    from tfseq.config import Config


def has_tfx() -> bool:
    return importlib.util.find_spec("tfx") is not None


def run_and_report(config: "Config", through_tfx: bool) -> None:
    from tfseq.workflows.layout import Run
    from tfseq.workflows.prepare import prepare

    if through_tfx and set(str(config.output)) & set("*?["):
        raise InputError(f"{config.output}: TFX takes *, ? and [ in a path for a pattern. Change `output`.")
    say(f"Reading {config.data.events}")
    # Before anything is written, so that bad input leaves earlier output as it was.
    prepared = prepare(config)
    log, run = prepared.facts.log, Run(config.output)
    say(f"Read {log.events:,} events, {log.sessions:,} sessions and {log.items:,} items")
    for note in prepared.facts.notes:
        say(f"Note: {note}")
    if log.dropped:
        say(f"Dropped rows: {counted(log.dropped)}")
    with chatter_to(run.log_file):
        if through_tfx:
            from tfseq.tfx.local import run_pipeline

            del prepared  # ExampleGen reads the log itself
            outcome = run_pipeline(config)
        else:
            from tfseq.workflows.train import train

            outcome = train(config, prepared)

    say("\nValidation: the newest clicks, before the model learnt from them")
    say(outcome.validation.text(with_slices=False))
    if outcome.test:
        say(f"\nTest: the served model\n{outcome.test.text(with_slices=False)}")
    say(f"\nReport: {run.report_file}")
    if outcome.version is None:
        raise ModelRefusedError(f"the model was not pushed: {'; '.join(outcome.objections)}.")
    say(f"Pushed: {run.serving / str(outcome.version)}")
