import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.terminal import say
from tfseq.errors import InputError


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A serving folder, or the run that holds it.")],
    port: Annotated[int, typer.Option(min=0, max=65_535, help="For gRPC.")] = 8500,
    rest_port: Annotated[int | None, typer.Option(min=0, max=65_535, help="For REST and metrics, if given.")] = None,
    host: Annotated[str, typer.Option(help="The address that the embedded server listens on.")] = "127.0.0.1",
    name: Annotated[str, typer.Option(help="The model's name in requests.")] = "tfseq",
    embedded: Annotated[bool, typer.Option("--embedded", help="Even if TF Serving is on PATH.")] = False,
) -> None:
    """Serve the newest version: with tensorflow_model_server if it is on PATH, or else with the embedded server."""
    from tfseq import remote
    from tfseq.export.versions import find_serving
    from tfseq.server.tf_serving import PROGRAM, arguments

    if not name or set(name) & set("/:"):
        raise InputError(f"--name {name!r}: a model's name cannot be empty, or hold / or :.")
    is_remote = isinstance(folder := remote.located(folder), remote.Url)
    serving = folder if is_remote else find_serving(folder).resolve()
    if not embedded and (program := shutil.which(PROGRAM)):
        say(f"Starting {program}. It listens on every interface, whatever --host says; --embedded does not.")
        os.execv(program, [program, *arguments(serving, name, port, rest_port)])
    if is_remote:
        raise InputError(f"{folder}: only TF Serving serves a remote folder. Put {PROGRAM} on PATH, or copy it here.")

    import asyncio
    import logging

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from tfseq.progress import logger
    from tfseq.server.embedded import serve_until_signalled

    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    asyncio.run(serve_until_signalled(serving, name, host, port, rest_port))
