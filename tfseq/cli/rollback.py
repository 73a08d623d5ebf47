from typing import Annotated

import typer

from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say


def rollback(
    config_file: ConfigFile,
    to: Annotated[int | None, typer.Option(help="The version. Left out, the one before the live one.")] = None,
    overrides: Overrides = None,
) -> None:
    """Serve an earlier version again. It is published under a new number, which servers pick up."""
    from tfseq.config import load_config
    from tfseq.export.versions import earlier_version
    from tfseq.workflows.layout import Run, opened

    with opened(stored := load_config(config_file, overrides or [])) as config:
        run = Run(config.output)
        earlier = earlier_version(run.serving, to)
        with chatter_to(run.log_file):
            from tfseq.workflows.refresh import Blocking, refresh

            version, _ = refresh(config, None, Blocking(None, set(), set()), earlier)
    say(f"Pushed: {Run(stored.output).serving / str(version)}, a copy of version {earlier}")
