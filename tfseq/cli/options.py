"""Arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tfseq.config import Config

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config, as `tfseq init` writes it.")]
LogFile = Annotated[Path, typer.Argument(metavar="FILE", help="A click log: a file, folder or quoted glob.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Changes a setting. Repeatable.")
]
ArticleFile = Annotated[Path | None, typer.Option(help="The log's articles, for the news model.")]
ItemFile = Annotated[Path | None, typer.Option(help="The shop's catalogue.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def config_for_log(
    file: Path, overrides: list[str] | None, articles: Path | None = None, items: Path | None = None
) -> "Config":
    """The config that a command given only a log works with.

    Args:
        file: the log.
        overrides: the values of `--set`, each as `key.path=value`.
        articles: their file, which makes it a config for news.
        items: a shop's catalogue.
    """
    from tfseq.config import Config, apply_overrides

    data = {"events": file, "articles": articles, "items": items}
    values = {"model": {"type": "rare" if articles else "gru4rec"}, "data": data}
    return Config.parse(apply_overrides(values | {"output": "runs"}, overrides or []), "--set")
