from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import Overrides
from tfseq.cli.run import has_tfx, run_and_report
from tfseq.cli.terminal import chatter_to, say
from tfseq.errors import InputError

_CONFIG = "# Written by `tfseq demo`.\nmodel:\n  type: gru4rec\ndata:\n  events: clicks.csv\noutput: run\n"


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the demo.")] = Path("tfseq-demo"),
    overrides: Overrides = None,
) -> None:
    """Make up a shop's log, run the pipeline on it, and ask the pushed model."""
    from pyarrow import csv

    from tfseq.config import load_config
    from tfseq.data.demo import shop_log
    from tfseq.workflows.layout import Run

    config_file = output / "config.yaml"
    if not (config_file.is_file() and config_file.read_bytes() == _CONFIG.encode()):
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise InputError(f"{output}: this holds other files than a demo's. Choose another --output.")
        output.mkdir(parents=True, exist_ok=True)
        config_file.write_text(_CONFIG)
    if not (output / "clicks.csv").exists():
        csv.write_csv(shop_log(), output / "clicks.csv")
    say(f"A made-up shop's log and its config are in {output}")
    if not has_tfx():
        say("TFX is not installed, so this takes the route of `tfseq train`")
    config = load_config(config_file, overrides or [])
    run_and_report(config, through_tfx=has_tfx())

    histories = [["tents-3"], ["bikes-7", "bikes-8", "lamps-20"], []]
    with chatter_to(Run(config.output).log_file):
        from tfseq.recommender import Recommender

        served = Recommender.load(config.output)
        answers = [served.recommend(history, k=5) for history in histories]
    say("\nThe pushed model recommends")
    for history, answer in zip(histories, answers, strict=True):
        say(f"  after {', '.join(history) or 'no click'}: {', '.join(answer.items)}")
