import dataclasses
import json

from tfseq.cli.options import ArticleFile, AsJson, ItemFile, LogFile, Overrides, config_for_log
from tfseq.cli.terminal import say_table
from tfseq.errors import InputError


def inspect(
    file: LogFile,
    items: ItemFile = None,
    articles: ArticleFile = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Show what a log and any catalogue are read as: columns, counts, times, dropped rows. FILE may be a config."""
    from tfseq.config import load_config
    from tfseq.workflows.steps.inputs import summarise

    is_config = file.suffix.lower() in (".yaml", ".yml")
    if is_config and (items or articles):
        raise InputError("a config names its own catalogue. Change it with --set data.items or --set data.articles.")
    config = load_config(file, overrides or []) if is_config else config_for_log(file, overrides, articles, items)
    summary = summarise(config)
    if as_json:
        print(json.dumps(dataclasses.asdict(summary), indent=2))
    else:
        say_table(summary.table())
