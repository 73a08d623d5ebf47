import contextlib
import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfseq.cli.options import AsJson, ConfigFile, Overrides
from tfseq.cli.terminal import chatter_to, say
from tfseq.errors import InputError

if TYPE_CHECKING:
    from tfseq.config import Config


def evaluate(
    config_file: ConfigFile,
    k: Annotated[
        int | None, typer.Option("--k", "-k", min=1, max=1000, help="List length: 20, or 10 for news.")
    ] = None,
    impressions: Annotated[
        Path | None, typer.Option(help="Rank these shown lists instead: MIND's or EB-NeRD's behaviors.")
    ] = None,
    as_served: Annotated[
        bool, typer.Option("--served", help="For news: replay refreshes, and measure the lists served in between.")
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="OTHER", help="Compare with this instead: a version's number, a run folder or a config."),
    ] = None,
    baselines: Annotated[bool, typer.Option(help="Also fit and measure the slower baselines.")] = True,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Measure the newest version beside the baselines, on data.test_events or the validation slice."""
    from tfseq.config import load_config
    from tfseq.data.reading.impressions import read_impressions
    from tfseq.export.versions import find_model
    from tfseq.workflows.steps.prepare import prepare
    from tfseq.workflows.store.layout import Run, with_local_output

    if against and impressions:
        raise InputError("--against compares on the log's events. Leave out --impressions.")
    if as_served and (against or impressions or k):
        raise InputError("--served measures one model's top 10. Leave out --against, --impressions and --k.")
    with with_local_output(load_config(config_file, overrides or [])) as config, contextlib.ExitStack() as folders:
        served = find_model(config.output)
        other = _other_model(against, config, folders) if against else None
        prepared = prepare(config)
        shown = read_impressions(impressions) if impressions else None
        with chatter_to(Run(config.output).log_file):
            from tfseq.workflows.compare import compare_versions
            from tfseq.workflows.evaluate import compare, compare_as_served, compare_on_impressions

            comparison = None
            if other:
                evaluation, comparison = compare_versions(config, prepared, served, other, k)
            elif as_served:
                evaluation = compare_as_served(config, prepared, served)
            elif shown:
                evaluation = compare_on_impressions(prepared, served, shown)
            else:
                evaluation = compare(config, prepared, served, k, baselines)
    if as_json:
        compared = {"comparison": dataclasses.asdict(comparison)} if comparison else {}
        say(json.dumps(dataclasses.asdict(evaluation) | compared, indent=2))
    else:
        say(f"{evaluation}\n\n{comparison}" if comparison else evaluation)


def _other_model(name: str, config: "Config", folders: contextlib.ExitStack) -> Path:
    """The SavedModel that `--against` names. A local copy of a remote run lasts as long as `folders`."""
    from tfseq.config import load_config
    from tfseq.export.versions import find_model, versions
    from tfseq.workflows.store.layout import Run, with_local_output

    if name.isdecimal():
        run = Run(config.output)
        kept = versions(run.serving)
        if int(name) not in kept:
            raise InputError(f"{run.serving}: there is no version {name}. It has {', '.join(map(str, kept))}.")
        return run.served(int(name))
    path = Path(name).absolute()
    if path.is_file():
        path = folders.enter_context(with_local_output(load_config(path))).output
    return find_model(path)
