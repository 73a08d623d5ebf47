import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfseq.cli.options import AsJson, ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say
from tfseq.client import Answer
from tfseq.errors import InputError

if TYPE_CHECKING:
    from tfseq.config import Config


def recommend(
    config_file: ConfigFile,
    history: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="A history, oldest first.")] = None,
    k: Annotated[int, typer.Option("--k", "-k", min=1, max=1000, help="Items for each history.")] = 20,
    exclude_seen: Annotated[bool, typer.Option("--exclude-seen", help="Leave out the history's items.")] = False,
    events: Annotated[Path | None, typer.Option(help="A log: recommend for each of its sessions.")] = None,
    similar: Annotated[
        bool, typer.Option("--similar", help="Items like one ID; with --output, like each ID or every item.")
    ] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new .parquet or .csv file.")] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Recommend with the newest version: for one history, for a whole log, or items that are alike."""
    from tfseq.config import load_config
    from tfseq.export.versions import find_model
    from tfseq.workflows.store.layout import with_local_output

    ids = history or []
    if (events and (ids or similar or not output)) or (output and not (events or similar)):
        raise InputError("give a history of ids; or both --events and --output; or --similar")
    if similar and not output and len(ids) != 1:
        raise InputError("--similar takes one id, or else --output")
    with with_local_output(load_config(config_file, overrides or [])) as config:
        served = find_model(config.output)
        if output:
            say(f"Wrote {_write(config, served, events, ids, k, exclude_seen, output):,} recommendations to {output}")
            return
        answer = _answer(config, served, ids, k, exclude_seen, similar)
    if as_json:
        say(json.dumps({"items": answer.items, "scores": answer.scores, "status": answer.status}))
        return
    say(f"status: {answer.status}")
    for item, score in zip(answer.items, answer.scores, strict=True):
        say(f"{score:9.3f}  {item}")


def _answer(config: "Config", served: Path, ids: list[str], k: int, exclude_seen: bool, similar: bool) -> Answer:
    from tfseq.workflows.store.layout import Run

    with chatter_to(Run(config.output).log_file):
        from tfseq.recommender import Recommender
        from tfseq.workflows.recommend import similar_items

        if not similar:
            return Recommender.load(served).recommend(ids, k, exclude=ids if exclude_seen else ())
        [rows] = similar_items(config, ids, k)
        return Answer(rows["item"].to_pylist(), rows["score"].to_pylist(), "ok")


def _write(
    config: "Config", served: Path, events: Path | None, ids: list[str], k: int, exclude_seen: bool, output: Path
) -> int:
    from tfseq.data.reading.load import stream_histories
    from tfseq.data.write import check_destination, write_table
    from tfseq.workflows.store.layout import Run
    from tfseq.workflows.tasks import task_of

    check_destination(output)
    parts = stream_histories(events, config.data, task_of(config).joins_visits) if events else iter(())
    # A bad log fails here, before TensorFlow loads.
    first = list(itertools.islice(parts, 1))
    with chatter_to(Run(config.output).log_file):
        from tfseq.export.saved_model import load
        from tfseq.workflows import recommend

        if not events:
            return write_table(recommend.similar_items(config, ids, k), recommend.SIMILAR_COLUMNS, output)
        rows = recommend.recommend_for_all(load(served), itertools.chain(first, parts), k, exclude_seen)
        return write_table(rows, recommend.COLUMNS, output)
