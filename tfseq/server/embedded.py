"""Starts and stops the embedded server."""

import asyncio
import contextlib
import gc
import signal
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

import grpc
from aiohttp import web
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tfseq.errors import InputError
from tfseq.server import grpc_api, rest_api
from tfseq.server.batcher import MAX_QUEUED_ROWS, MAX_REQUEST_BYTES
from tfseq.server.service import Service
from tfseq.server.versions import Versions
from tfseq.support.progress import logger

_GRACE_SECONDS = 10


class Addresses(NamedTuple):
    """Where a server listens: `host:port` for gRPC, and a URL if REST is on."""

    grpc_address: str
    rest_address: str | None


@contextlib.asynccontextmanager
async def running(
    serving: Path, name: str = "tfseq", host: str = "127.0.0.1", port: int = 8500, rest_port: int | None = None
) -> AsyncIterator[Addresses]:
    """Serves for the length of the block. The ports open once a version is loaded, and calls under way are finished.

    Args:
        serving: the folder that holds the numbered versions.
        name: the model's name in requests.
        host: the interface to listen on.
        port: for gRPC. 0 is any free one.
        rest_port: the same for REST, which is off without it.
    """
    versions = Versions(serving)
    await asyncio.to_thread(versions.update)
    if versions.live is None:
        causes = "; ".join(f"version {number}: {cause}" for number, (_, cause) in versions.failures.items())
        raise InputError(f"{serving}: no version can be served. {causes}")
    service = Service(name, versions)
    rest_address = None
    shown_host = f"[{host}]" if ":" in host else host
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(service.batcher.close)
        stack.callback(asyncio.create_task(versions.watch()).cancel)
        # By default gRPC would share its port with a second server, which would then get half of the calls.
        options = [("grpc.max_receive_message_length", MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)]
        options += [(f"grpc.server.max_pending_requests{kind}", MAX_QUEUED_ROWS) for kind in ("", "_hard_limit")]
        server = grpc.aio.server(handlers=grpc_api.handlers(service), options=options)
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        for checked in grpc_api.SERVICES:
            await checks.set(checked, health_pb2.HealthCheckResponse.SERVING)
        try:
            port = server.add_insecure_port(f"{shown_host}:{port}")
            if rest_port is not None:
                runner = web.AppRunner(rest_api.application(service), access_log=None, shutdown_timeout=_GRACE_SECONDS)
                await runner.setup()
                stack.push_async_callback(runner.cleanup)
                await web.TCPSite(runner, host, rest_port).start()
                rest_address = f"http://{shown_host}:{runner.addresses[0][1]}"
        except (RuntimeError, OSError) as error:
            raise InputError(
                f"cannot listen on {host}: {error}. Choose another --port, --rest-port or --host."
            ) from error
        await server.start()
        stack.push_async_callback(server.stop, _GRACE_SECONDS)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        stack.callback(setattr, service, "is_serving", False)
        yield Addresses(f"{shown_host}:{port}", rest_address)


async def serve_until_signalled(serving: Path, name: str, host: str, port: int, rest_port: int | None) -> None:
    """Serves until SIGINT or SIGTERM. `running` describes the arguments."""
    # Otherwise each full collection would stop all requests to walk TensorFlow's modules.
    gc.freeze()
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(serving, name, host, port, rest_port) as (grpc_address, rest_address):
        logger.info("Serving %r: gRPC on %s%s", name, grpc_address, f", REST on {rest_address}" if rest_address else "")
        await stop.wait()
