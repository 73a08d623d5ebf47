import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import AsJson, ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say


def evaluate(
    config_file: ConfigFile,
    k: Annotated[
        int | None, typer.Option("--k", "-k", min=1, max=1000, help="List length: 20, or 10 for news.")
    ] = None,
    impressions: Annotated[
        Path | None, typer.Option(help="Rank these shown lists instead: MIND's or EB-NeRD's behaviors.")
    ] = None,
    baselines: Annotated[bool, typer.Option(help="Also fit and measure the slower baselines.")] = True,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Measure the newest version beside the baselines, on data.test_events or the validation slice."""
    from tfseq.config import load_config
    from tfseq.data.reading.impressions import read_impressions
    from tfseq.export.versions import find_model
    from tfseq.workflows.steps.prepare import prepare
    from tfseq.workflows.store.layout import Run, with_local_output

    with with_local_output(load_config(config_file, overrides or [])) as config:
        served = find_model(config.output)
        prepared = prepare(config)
        shown = read_impressions(impressions) if impressions else None
        with chatter_to(Run(config.output).log_file):
            from tfseq.workflows.evaluate import compare, compare_on_impressions

            if shown:
                evaluation = compare_on_impressions(prepared, served, shown)
            else:
                evaluation = compare(config, prepared, served, k, baselines)
    say(json.dumps(dataclasses.asdict(evaluation), indent=2) if as_json else evaluation)
