import dataclasses
import json

from tfseq.cli.options import ArticleFile, AsJson, LogFile, Overrides, config_for_log
from tfseq.cli.terminal import say_table


def inspect(file: LogFile, articles: ArticleFile = None, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Show what a log and any articles are read as: columns, counts, times, dropped rows. FILE may be a config."""
    from tfseq.config import load_config
    from tfseq.workflows.steps.inputs import summarise

    is_config = file.suffix.lower() in (".yaml", ".yml")
    summary = summarise(load_config(file, overrides or []) if is_config else config_for_log(file, overrides, articles))
    if as_json:
        print(json.dumps(dataclasses.asdict(summary), indent=2))
    else:
        say_table(summary.table())
