import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import AsJson, ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say
from tfseq.errors import InputError


def recommend(
    config_file: ConfigFile,
    history: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="A history, oldest first.")] = None,
    k: Annotated[int, typer.Option("--k", "-k", min=1, max=1000, help="Items for each history.")] = 20,
    exclude_seen: Annotated[bool, typer.Option("--exclude-seen", help="Leave out the history's items.")] = False,
    events: Annotated[Path | None, typer.Option(help="A log: recommend for each of its sessions.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new .parquet or .csv file.")] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Recommend with the newest version: for one history, or with --events for a whole log."""
    from tfseq.config import load_config
    from tfseq.data.log import load_log
    from tfseq.data.write import check_destination, write_table
    from tfseq.export.versions import find_model
    from tfseq.workflows.layout import Run

    config = load_config(config_file, overrides or [])
    served, log_file = find_model(config.output), Run(config.output).log_file
    if events and output and not history:
        check_destination(output)
        log = load_log(events, config.data, by_reader=config.model.reads_news)
        with chatter_to(log_file):
            from tfseq.export.saved_model import load
            from tfseq.workflows.batch import COLUMNS, recommend_for_log

            rows = write_table(recommend_for_log(load(served), log, k, exclude_seen), COLUMNS, output)
        say(f"Wrote {rows:,} recommendations to {output}")
        return
    if events or output:
        raise InputError("give either a history of ids, or both --events and --output")

    history = history or []
    with chatter_to(log_file):
        from tfseq.recommender import Recommender

        answer = Recommender.load(served).recommend(history, k, exclude=history if exclude_seen else ())
    if as_json:
        say(json.dumps(dataclasses.asdict(answer)))
        return
    say(f"status: {answer.status}")
    for item, score in zip(answer.items, answer.scores, strict=True):
        say(f"{score:9.3f}  {item}")
