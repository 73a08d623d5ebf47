from typing import Annotated

import typer

from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say


def rollback(
    config_file: ConfigFile,
    to: Annotated[int | None, typer.Option(help="A version. Left out, the model that the live one replaced.")] = None,
    overrides: Overrides = None,
) -> None:
    """Serve the previous trained model again, with today's catalogue and blocks, under a new version number."""
    from tfseq.config import load_config
    from tfseq.export.versions import find_model
    from tfseq.workflows.store.layout import Run, with_local_output

    stored = load_config(config_file, overrides or [])
    with with_local_output(stored) as config:
        find_model(config.output)
        with chatter_to(Run(config.output).log_file):
            from tfseq.workflows.refresh import roll_back

            version, origin = roll_back(config, to)
    say(f"Pushed: {Run(stored.output).serving / str(version)}, a copy of version {origin}")
