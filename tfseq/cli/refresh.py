from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.options import ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, counted, say


def refresh(
    config_file: ConfigFile,
    items: Annotated[Path | None, typer.Option(help="A shop's new or changed rows.")] = None,
    articles: Annotated[Path | None, typer.Option(help="New or edited articles.")] = None,
    vectors: Annotated[Path | None, typer.Option(help="Their vectors, if the model reads your own.")] = None,
    events: Annotated[Path | None, typer.Option(help="Recent reads.")] = None,
    block: Annotated[list[str] | None, typer.Option(metavar="ID", help="Never recommend this. Repeatable.")] = None,
    unblock: Annotated[list[str] | None, typer.Option(metavar="ID", help="Takes it off the list.")] = None,
    block_list: Annotated[Path | None, typer.Option(help="The whole block list, one id a line.")] = None,
    block_column: Annotated[str | None, typer.Option(help="Its column of ids, if it is a table.")] = None,
    overrides: Overrides = None,
) -> None:
    """Publish a version with new items, prices, stock, articles, recent reads or blocked items, without training.

    With no option, it takes in the config's items, or its articles and events.
    """
    from tfseq.config import load_config
    from tfseq.data.news.merging import Newest
    from tfseq.data.reading.id_lists import read_ids
    from tfseq.export.versions import find_model
    from tfseq.workflows.steps.inputs import load_new_items, load_newest
    from tfseq.workflows.store.layout import Run, with_local_output
    from tfseq.workflows.tasks.shop_intake import NewItems

    stored = load_config(config_file, overrides or [])
    with with_local_output(stored) as config:
        find_model(config.output)
        run = Run(config.output)
        newest: Newest | NewItems | None = None
        whole = read_ids(block_list, config.data, block_column) if block_list else None
        takes_data = vectors or not (block or unblock or block_list)
        if articles or events or (takes_data and config.model.reads_news):
            newest = load_newest(config, articles, vectors, events)
        if items or (takes_data and not config.model.reads_news):
            newest = load_new_items(config, items, vectors)
        with chatter_to(run.log_file):
            from tfseq.workflows.refresh import Blocking, refresh

            version, counts = refresh(config, newest, Blocking(whole, set(block or ()), set(unblock or ())))
    say(f"Took in: {counted(counts) or 'nothing new'}")
    say(f"Pushed: {Run(stored.output).serving / str(version)}")
