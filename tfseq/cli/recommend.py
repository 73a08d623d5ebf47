import itertools
import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfseq.cli import wishes
from tfseq.cli.options import AsJson, ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say
from tfseq.client import Answer
from tfseq.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator

    import pyarrow as pa

    from tfseq.config import Config

Repeated = list[str] | None


def recommend(
    config_file: ConfigFile,
    history: Annotated[Repeated, typer.Argument(metavar="[ID]...", help="A history, oldest first.")] = None,
    k: Annotated[int, typer.Option("--k", "-k", min=1, max=1000, help="Items for each history.")] = 20,
    exclude_seen: Annotated[bool, typer.Option("--exclude-seen", help="Leave out the history's items.")] = False,
    types: Annotated[Repeated, typer.Option("--type", help="An event's type. Give one for each ID.")] = None,
    times: Annotated[Repeated, typer.Option("--time", help="Unix seconds or an ISO date. One for each ID.")] = None,
    goal: Annotated[str | None, typer.Option(help="The event type to predict, such as purchase.")] = None,
    where: Annotated[Repeated, typer.Option(help="Such as category=boots, 'price>=10' or 'price<=50'.")] = None,
    max_per: Annotated[Repeated, typer.Option(help="How many may share a value, such as category=2.")] = None,
    boost: Annotated[Repeated, typer.Option(help="Multiplies a value's odds, such as brand=Acme:1.5.")] = None,
    events: Annotated[Path | None, typer.Option(help="A log: recommend for each of its sessions.")] = None,
    similar: Annotated[
        bool, typer.Option("--similar", help="Items like one ID; with --output, like each ID or every item.")
    ] = False,
    bought_together: Annotated[
        bool, typer.Option("--bought-together", help="As --similar, for items that are bought with it.")
    ] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new .parquet or .csv file.")] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Recommend with the newest version: for one history, for a whole log, or items that go with an item."""
    from tfseq.config import load_config
    from tfseq.data.write import check_destination
    from tfseq.export.versions import find_model
    from tfseq.workflows.store.layout import with_local_output

    ids = history or []
    is_for_items = similar or bought_together
    is_mixed = (similar and bought_together) or (events and (ids or is_for_items))
    if is_mixed or (not is_for_items and bool(events) != bool(output)):
        raise InputError("give a history of ids; or both --events and --output; or --similar or --bought-together")
    if is_for_items and not output and len(ids) != 1:
        raise InputError("--similar and --bought-together take one id, or else --output")
    if is_for_items and any([types, times, goal, where, max_per, boost]):
        raise InputError("--similar and --bought-together take no types, times, goal or rules")
    if events and (types or times):
        raise InputError("with --events, types and times come from the log")
    keywords: dict[str, Any] = {
        "goal": goal,
        "where": wishes.read_where(where or []),
        "max_per": wishes.read_max_per(max_per or []),
        "boost": wishes.read_boost(boost or []),
    }
    details = {"types": types or None, "times": [wishes.read_time(time) for time in times] if times else None}

    with with_local_output(load_config(config_file, overrides or [])) as config:
        served = find_model(config.output)
        if output:
            check_destination(output)
            if events:
                count = _write_for_log(config, served, events, k, exclude_seen, keywords, output)
            else:
                count = _write_for_items(config, ids, k, similar, output)
            say(f"Wrote {count:,} recommendations to {output}")
            return
        if is_for_items:
            answer = _answer_for_item(config, ids, k, similar)
        else:
            answer = _answer_for_history(config, served, ids, k, exclude_seen, keywords | details)
    if as_json:
        say(json.dumps({"items": answer.items, "scores": answer.scores, "status": answer.status}))
    else:
        _say_answer(config, answer)


def _say_answer(config: "Config", answer: Answer) -> None:
    from tfseq.workflows.tasks import task_of

    say(f"status: {answer.status}")
    try:
        catalogue = task_of(config).titled_items()
    except InputError as error:
        # The model answers without its catalogue's file.
        say(f"No titles: {error}")
        catalogue = None
    id_width = max(map(len, answer.items), default=0)
    for item, score in zip(answer.items, answer.scores, strict=True):
        title = "" if catalogue is None else " ".join(catalogue.title_of(item).split())
        say(f"{score:9.3f}  {item:<{id_width}}  {title}" if title else f"{score:9.3f}  {item}")


def _chatter(config: "Config") -> AbstractContextManager[None]:
    from tfseq.workflows.store.layout import Run

    return chatter_to(Run(config.output).log_file)


def _answer_for_history(
    config: "Config", served: Path, ids: list[str], k: int, exclude_seen: bool, keywords: dict[str, Any]
) -> Answer:
    with _chatter(config):
        from tfseq.recommender import Recommender

        return Recommender.load(served).recommend(ids, k, exclude=ids if exclude_seen else (), **keywords)


def _rows_for_items(config: "Config", ids: list[str], k: int, similar: bool) -> "Iterator[pa.RecordBatch]":
    from tfseq.workflows.recommend import bought_together, similar_items

    find = similar_items if similar else bought_together
    return find(config, ids, k)


def _answer_for_item(config: "Config", ids: list[str], k: int, similar: bool) -> Answer:
    with _chatter(config):
        [rows] = _rows_for_items(config, ids, k, similar)
    return Answer(rows["item"].to_pylist(), rows["score"].to_pylist(), "ok")


def _write_for_items(config: "Config", ids: list[str], k: int, similar: bool, output: Path) -> int:
    from tfseq.data.write import write_table

    with _chatter(config):
        from tfseq.workflows.recommend import SIMILAR_COLUMNS, TOGETHER_COLUMNS

        columns = SIMILAR_COLUMNS if similar else TOGETHER_COLUMNS
        return write_table(_rows_for_items(config, ids, k, similar), columns, output)


def _write_for_log(
    config: "Config", served: Path, events: Path, k: int, exclude_seen: bool, keywords: dict[str, Any], output: Path
) -> int:
    from tfseq.data.reading.load import stream_histories
    from tfseq.data.write import write_table
    from tfseq.export.versions import read_manifest
    from tfseq.workflows.tasks import task_of

    spans_visits = read_manifest(served).get("spans_visits", False)
    parts = stream_histories(events, config.data, task_of(config).joins_visits, spans_visits)
    # A bad log fails here, before TensorFlow loads.
    first = list(itertools.islice(parts, 1))
    with _chatter(config):
        from tfseq.recommender import Recommender
        from tfseq.workflows.recommend import COLUMNS, checked_inputs, recommend_for_all

        recommender = Recommender.load(served)
        goal, rules = checked_inputs(recommender, **keywords)
        rows = recommend_for_all(recommender.ranker, itertools.chain(first, parts), k, exclude_seen, goal, rules)
        return write_table(rows, COLUMNS, output)
