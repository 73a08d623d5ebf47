import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from tfseq.cli.terminal import say
from tfseq.errors import InputError

_LOOPBACK = "127.0.0.1"
_EVERY_INTERFACE = ("0.0.0.0", "::")


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A serving folder, or the run that holds it.")],
    port: Annotated[int, typer.Option(min=0, max=65_535, help="For gRPC.")] = 8500,
    rest_port: Annotated[int | None, typer.Option(min=0, max=65_535, help="For REST and metrics, if given.")] = None,
    host: Annotated[str | None, typer.Option(help=f"The embedded server's address. Left out, {_LOOPBACK}.")] = None,
    name: Annotated[str, typer.Option(help="The model's name in requests.")] = "tfseq",
    tf_serving: Annotated[
        bool, typer.Option("--tf-serving/--embedded", help="Which server. TF Serving listens on every interface.")
    ] = False,
) -> None:
    """Serve the newest version, with the embedded server or with the tensorflow_model_server on PATH."""
    from tfseq.export.versions import find_serving
    from tfseq.support import remote

    if not name or set(name) & set("/:"):
        raise InputError(f"--name {name!r}: a model's name cannot be empty, or hold / or :.")
    folder = remote.located(folder)
    is_remote = isinstance(folder, remote.Url)
    serving = folder if is_remote else find_serving(folder).resolve()
    if tf_serving:
        _run_tf_serving(serving, name, host, port, rest_port)
    elif is_remote:
        raise InputError(f"{folder}: only TF Serving serves a remote folder. Add --tf-serving, or copy it here.")
    else:
        _run_embedded(serving, name, host or _LOOPBACK, port, rest_port)


def _run_tf_serving(serving: Path, name: str, host: str | None, port: int, rest_port: int | None) -> None:
    from tfseq.server.tf_serving import PROGRAM, become_server

    if host is not None and host not in _EVERY_INTERFACE:
        raise InputError(f"--host {host}: TF Serving can only listen on every interface. Leave out one of the two.")
    if 0 in (port, rest_port) or port == rest_port:
        raise InputError("TF Serving cannot choose its ports. Give --port, and any --rest-port, a number of its own.")
    program = shutil.which(PROGRAM)
    if not program:
        raise InputError(f"--tf-serving: {PROGRAM} is not on PATH. Install TF Serving, or leave out this option.")
    say(f"Starting {program}. It listens on every interface, and has no authentication.")
    become_server(program, serving, name, port, rest_port)


def _run_embedded(serving: Path, name: str, host: str, port: int, rest_port: int | None) -> None:
    import asyncio
    import logging

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from tfseq.server.embedded import serve_until_signalled
    from tfseq.support.progress import logger

    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    asyncio.run(serve_until_signalled(serving, name, host, port, rest_port))
