import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    """Make up a log, run the pipeline on it, serve the pushed model and ask it."""
    import asyncio

    from pyarrow import csv

    from tfseq.config import load_config
    from tfseq.data.demo import DEMOS
    from tfseq.workflows.store.layout import Run

    folder, tables, histories = DEMOS[model]()
    output = output or Path(folder)
    data = "".join(f"  {key}: {name}\n" for key, name in zip(("events", "articles"), tables, strict=False))
    config_file = output / "config.yaml"
    text = f"# Written by `tfseq demo`.\nmodel:\n  type: {model}\ndata:\n{data}output: run\n"
    if not (config_file.is_file() and config_file.read_bytes() == text.encode()):
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise InputError(f"{output}: this holds other files than this demo's. Choose another --output.")
        output.mkdir(parents=True, exist_ok=True)
        config_file.write_text(text)
    for name, table in tables.items():
        if not (output / name).exists():
            csv.write_csv(table, output / name)
    say(f"A made-up log and its config are in {output}")
    if not has_tfx():
        say("TFX is not installed, so this takes the route of `tfseq train`")
    config = load_config(config_file, overrides or [])
    run_and_report(config, through_tfx=has_tfx())

    with chatter_to(Run(config.output).log_file):
        address, answers = asyncio.run(_ask_a_server(Run(config.output).serving, histories))
    say(f"\nServed on {address}, and asked over gRPC")
    for history, answer in zip(histories, answers, strict=True):
        say(f"  after {', '.join(history) or 'no click'}: {', '.join(answer.items)}")


async def _ask_a_server(serving: Path, histories: list[list[str]]) -> tuple[str, "list[Answer]"]:
    from tfseq.client import AsyncClient
    from tfseq.server.embedded import running

    async with running(serving, port=0) as server, AsyncClient(server.grpc_address) as client:
        return server.grpc_address, await client.recommend_many(histories, k=5)
