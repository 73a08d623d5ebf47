from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.terminal import say
from tfseq.errors import InputError


class Label(StrEnum):
    """The labels that a version can have."""

    STABLE = "stable"
    CANARY = "canary"


def label(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A serving folder, or the run that holds it.")],
    name: Annotated[Label, typer.Argument(metavar="LABEL", help="stable or canary.")],
    to: Annotated[
        int | None, typer.Option(help="The version. Left out, the newest for canary, and the canary's for stable.")
    ] = None,
) -> None:
    """Move the stable or the canary label. Servers of the folder serving/labelled follow it."""
    from tfseq.export.labels import LABELLED, move_label, read_labels
    from tfseq.export.versions import find_serving

    serving = find_serving(folder)
    if serving.name == LABELLED and read_labels(serving):
        serving = serving.parent
    try:
        labels = move_label(serving, name.value, to)
    except PermissionError as error:
        raise InputError(f"{serving}: labels are kept in this folder, and it cannot be written.") from error
    say(f"{serving / LABELLED}: " + ", ".join(f"{each} is version {version}" for each, version in labels.items()))
