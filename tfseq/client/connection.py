"""The gRPC channel to a model's servers: which of them gets a request, and what is sent again."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

import grpc

from . import wire
from .calls import LACKING, Request
from .errors import InputError, ServingError
from .inputs import DEFAULT_K, filter_inputs

# gRPC makes five attempts at most, whatever it is asked for.
_MOST_RETRIES = 4
_RETRY_POLICY = {
    # TF Serving says RESOURCE_EXHAUSTED when all its threads are busy. No call changes a model, so any may be repeated.
    "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 3,
}
_CHANNEL_OPTIONS = {
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # The name is looked up again when a connection ends. By default that may wait 30 s, longer than a rollout takes.
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.max_receive_message_length": -1,
}
[_NO_FILTERS] = filter_inputs(DEFAULT_K, (), None)


class Connection:
    """A channel to one model.

    Args:
        address: the server's host and gRPC port. If the host's name has several addresses, requests go to each in turn.
        name: the model's name on the server.
        version: pins a version, as `label` pins a label. Left out, the newest answers.
        timeout: the seconds that a call may take, with its retries and any replay.
        retries: how often a request is sent again if the server is away or busy, from 0 to 4.
        credentials: for TLS, such as `grpc.ssl_channel_credentials()`.
    """

    _grpc: Any  # `grpc` or `grpc.aio`

    def __init__(
        self,
        address: str = "127.0.0.1:8500",
        name: str = "tfseq",
        *,
        version: int | None = None,
        label: str | None = None,
        timeout: float = 5.0,
        retries: int = 3,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        if version is not None and label is not None:
            raise InputError("give a version or a label, but not both")
        if not 0 <= retries <= _MOST_RETRIES:
            raise InputError(f"give from 0 to {_MOST_RETRIES} retries")
        self._spec = {"name": name, "label": label, "version": None if version is None else {"value": version}}
        self._timeout = timeout
        options = [*_CHANNEL_OPTIONS.items(), ("grpc.service_config", _service_config(retries))]
        if credentials:
            self._channel = self._grpc.secure_channel(address, credentials, options)
        else:
            self._channel = self._grpc.insecure_channel(address, options)
        self._predict = self._channel.unary_unary(wire.PREDICT)

    def _deadline(self) -> float:
        """Of a call that begins now."""
        return time.monotonic() + self._timeout

    def _send(self, request: Request, deadline: float) -> Any:
        """The serialised reply, or with `grpc.aio` an awaitable of it."""
        signature, rows = _cheapest(request)
        return self._predict(wire.encode(self._spec, signature, rows), timeout=deadline - time.monotonic())


@contextlib.contextmanager
def serving_errors(request: Request) -> Iterator[None]:
    """Raises gRPC's errors as `ServingError`."""
    try:
        yield
    except grpc.RpcError as error:
        message = error.details()
        if error.code() == grpc.StatusCode.FAILED_PRECONDITION and request.signature in LACKING:
            message = f"{message}. {LACKING[request.signature]}"
        raise ServingError(error.code().name, message) from error


def _service_config(retries: int) -> str:
    # By default gRPC would use only the first address that answers, and so one replica.
    config: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
    if retries:
        every_method: list[dict[str, str]] = [{}]
        config["methodConfig"] = [{"name": every_method, "retryPolicy": {"maxAttempts": 1 + retries, **_RETRY_POLICY}}]
    return json.dumps(config)


def _cheapest(request: Request) -> Request:
    """Without filters, the default signature gives the answer of `recommend` for less work."""
    if request.signature == "recommend" and all(_NO_FILTERS.items() <= row.items() for row in request.rows):
        return Request("serving_default", [{"history": row["history"]} for row in request.rows])
    return request
