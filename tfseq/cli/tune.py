import time
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, counted, say


def tune(
    config_file: ConfigFile,
    minutes: Annotated[float, typer.Option(min=0, help="The time budget.")] = 30,
    trials: Annotated[int | None, typer.Option(min=1, help="Stop at so many, earlier searches' included.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The config to write. Left out, NAME.tuned.yaml.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Search for better model settings, and write a config with them. Run it again to search on."""
    deadline = time.monotonic() + 60 * minutes
    from tfseq.config import apply_overrides, load_config, read_values
    from tfseq.workflows.init import check_replaceable, write_tuned
    from tfseq.workflows.steps.prepare import prepare
    from tfseq.workflows.store.layout import Run, with_local_output

    output = output or config_file.with_name(f"{config_file.stem}.tuned.yaml")
    check_replaceable(output)
    values = apply_overrides(read_values(config_file), overrides or [])
    with with_local_output(load_config(config_file, overrides or [])) as config:
        split = prepare(config, as_first_run=True).split
        with Run(config.output).tuning_alone(), chatter_to(Run(config.output).log_file):
            from tfseq.workflows import tune

            found = tune.tune(config, split, set(values.get("model", {})), deadline, trials)
    write_tuned(values, found.settings, config_file, output)
    say(f"Trials: {counted(found.trials)}")
    say(f"Best MRR {100 * found.mrr:.2f}, against {100 * found.first_mrr:.2f} for the config as it is")
    say(f"Wrote {output}")
