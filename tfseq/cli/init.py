import shlex
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import ArticleFile, ItemFile, LogFile, Overrides, config_for_log
from tfseq.cli.terminal import say, say_table
from tfseq.errors import InputError


def init(
    file: LogFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The config to write.")] = Path("tfseq.yaml"),
    items: ItemFile = None,
    articles: ArticleFile = None,
    overrides: Overrides = None,
) -> None:
    """Write a commented config for a log."""
    from tfseq.workflows.init import starter_config
    from tfseq.workflows.steps.inputs import summarise

    if output.exists():
        raise InputError(f"{output}: this file exists. Choose another name with --output.")
    config = config_for_log(file, overrides, articles, items)
    summary = summarise(config)
    try:
        output.write_text(
            starter_config(config.model.type, file, articles, items, summary, output, overrides or []), encoding="utf-8"
        )
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}). Choose another --output.") from error
    say_table(summary.table())
    say(f"\nWrote {output}. Next: tfseq pipeline {shlex.quote(str(output))}")
