import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfseq.cli.options import Overrides
from tfseq.cli.run import has_tfx, run_and_report
from tfseq.cli.terminal import chatter_to, say
from tfseq.errors import InputError

if TYPE_CHECKING:
    from tfseq.client import Answer


class Demo(enum.StrEnum):
    GRU4REC = "gru4rec"
    RARE = "rare"


def demo(
    model: Annotated[Demo, typer.Option(help="gru4rec on a shop, or rare on a news site.")] = Demo.GRU4REC,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder for the demo.")] = None,
    overrides: Overrides = None,
) -> None:
    """Make up a log and a catalogue, run the pipeline on it, serve the pushed model and ask it."""
    import asyncio

    from pyarrow import csv

    from tfseq.config import load_config
    from tfseq.data.demo import DEMOS
    from tfseq.workflows.store.layout import Run

    made_up = DEMOS[model]()
    output = output or Path(made_up.folder)
    data = "".join(f"  {key}: {name}\n" for key, (name, _) in made_up.files.items())
    config_file = output / "config.yaml"
    text = f"# Written by `tfseq demo`.\nmodel:\n  type: {model}\ndata:\n{data}output: run\n"
    if not (config_file.is_file() and config_file.read_bytes() == text.encode()):
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise InputError(f"{output}: this holds other files than this demo's. Choose another --output.")
        output.mkdir(parents=True, exist_ok=True)
        config_file.write_text(text)
    for name, table in made_up.files.values():
        if not (output / name).exists():
            csv.write_csv(table, output / name)
    say(f"A made-up log, its catalogue and its config are in {output}")
    if not has_tfx():
        say("TFX is not installed, so this takes the route of `tfseq train`")
    config = load_config(config_file, overrides or [])
    run_and_report(config, through_tfx=has_tfx())

    requests: list[dict[str, Any]] = [{"history": history} for history in made_up.histories]
    if made_up.further_request:
        requests.append(made_up.further_request)
    with chatter_to(Run(config.output).log_file):
        address, answers = asyncio.run(_ask_a_server(Run(config.output).serving, requests))
    say(f"\nServed on {address}, and asked over gRPC")
    titles = made_up.titles()
    for request, answer in zip(requests, answers, strict=True):
        history = ", ".join(f"{item} ({titles[item]})" for item in dict.fromkeys(request["history"]))
        say(f"  after {history or f'no {config.model.words.click}'}:")
        for name, value in request.items():
            if name != "history":
                say(f"    {name}={value!r}")
        for item in answer.items:
            say(f"      {item:<14}{titles.get(item, '')}")


async def _ask_a_server(serving: Path, requests: list[dict[str, Any]]) -> tuple[str, "list[Answer]"]:
    from tfseq.client import AsyncClient
    from tfseq.server.embedded import running

    async with running(serving, port=0) as server, AsyncClient(server.grpc_address) as client:
        return server.grpc_address, [await client.recommend(k=5, **request) for request in requests]
