"""The command line: arguments and printing only. Commands import the heavy libraries when they run."""

import errno
import io
import sys

import typer

from tfseq.cli import (
    check_gpu,
    demo,
    evaluate,
    init,
    inspect,
    label,
    pipeline,
    recommend,
    refresh,
    rollback,
    serve,
    train,
    tune,
)
from tfseq.cli.terminal import DISK_FULL, printable
from tfseq.errors import TfseqError
from tfseq.support import gpu

app = typer.Typer(
    help="From a click log to a gated, servable recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# In the order of `--help`.
_COMMANDS = (
    demo.demo,
    inspect.inspect,
    init.init,
    pipeline.pipeline,
    train.train,
    tune.tune,
    evaluate.evaluate,
    recommend.recommend,
    refresh.refresh,
    rollback.rollback,
    label.label,
    serve.serve,
    check_gpu.check_gpu,
)
for command in _COMMANDS:
    app.command()(command)


# They run beside a server or a run, which needs the card's memory more than they do.
_OFF_THE_CARD = ("refresh", "rollback")


@app.callback()
def choose_devices(context: typer.Context) -> None:
    """Runs before every command, and so before TensorFlow is imported."""
    if context.invoked_subcommand in _OFF_THE_CARD:
        gpu.keep_off()
    else:
        gpu.set_up()


def main() -> None:
    """Runs a command. An error of ours becomes a message and its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except TfseqError as error:
        print(f"tfseq: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        sys.exit(f"tfseq: {DISK_FULL}")
