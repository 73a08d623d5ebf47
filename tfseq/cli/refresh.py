from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, counted, say


def refresh(
    config_file: ConfigFile,
    articles: Annotated[Path | None, typer.Option(help="New or edited articles.")] = None,
    vectors: Annotated[Path | None, typer.Option(help="Their vectors, if the model reads your own.")] = None,
    events: Annotated[Path | None, typer.Option(help="Recent reads.")] = None,
    overrides: Overrides = None,
) -> None:
    """Publish a version with new articles and recent reads, without training. By default from the config's files."""
    from tfseq.config import load_config
    from tfseq.export.versions import find_model
    from tfseq.workflows.layout import Run
    from tfseq.workflows.prepare import load_newest

    config = load_config(config_file, overrides or [])
    served, run = find_model(config.output), Run(config.output)
    new_articles, log, dropped = load_newest(config, articles, vectors, events)
    with chatter_to(run.log_file):
        from tfseq.workflows.refresh import refresh

        version, counts = refresh(config, served, new_articles, log)
    say(f"Took in: {counted(counts | {f'dropped_{reason}': count for reason, count in dropped.items()})}")
    say(f"Pushed: {run.serving / str(version)}")
