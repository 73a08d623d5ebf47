"""The sync and the async client."""

import json
import time
from collections.abc import Sequence
from typing import Any, Self

import grpc

from tfseq.answers import DEFAULT_K, Ids
from tfseq.client import calls, wire
from tfseq.client.calls import Answer, Call, Result, Scores
from tfseq.errors import InputError, ServingError


class _Connection:
    """A channel to one model.

    Args:
        address: the server's host and gRPC port.
        version: pins a version, as `label` pins a label. Left out, the newest answers.
        timeout: the seconds that a call may take, with its retries and any replay.
        retries: how often a request is sent again after UNAVAILABLE, from 0 to 4.
        credentials: for TLS, such as `grpc.ssl_channel_credentials()`.
    """

    _grpc: Any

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
        if (version is not None and label is not None) or not 0 <= retries <= 4:
            raise InputError("give a version or a label but not both, and from 0 to 4 retries")
        self._spec = {"name": name, "label": label, "version": None if version is None else {"value": version}}
        self._timeout = timeout
        policy = {"maxAttempts": 1 + retries, "retryableStatusCodes": ["UNAVAILABLE"]}
        policy |= {"initialBackoff": "0.05s", "maxBackoff": "1s", "backoffMultiplier": 3}
        options = [
            (
                "grpc.service_config",
                json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": policy}] * bool(retries)}),
            ),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            ("grpc.max_receive_message_length", -1),
        ]
        if credentials:
            self._channel = self._grpc.secure_channel(address, credentials, options)
        else:
            self._channel = self._grpc.insecure_channel(address, options)
        self._predict = self._channel.unary_unary(wire.PREDICT)

    def _send(self, signature: str, rows: calls.Rows, started: float) -> Any:
        return self._predict(
            wire.encode(self._spec, signature, rows), timeout=started + self._timeout - time.monotonic()
        )


class Client(_Connection):
    """Lists of raw ids in, typed results out. A failed call raises `ServingError`. Threads may share a client."""

    _grpc = grpc

    def recommend(self, history: Ids, k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None) -> Answer:
        """The best `k` next items after `history`, oldest first; among `candidates` if they are given."""
        return self.recommend_many([history], k, exclude, candidates)[0]

    def recommend_many(
        self, histories: Sequence[Ids], k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None
    ) -> list[Answer]:
        return self._run(calls.recommend_many(histories, k, exclude, candidates))

    def step(
        self, history: Ids, state: str = "", k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None
    ) -> Answer:
        """As `recommend`, at a constant cost. `state` is that of the answer for `history` without its last click.

        Only that click is sent, unless the server cannot use the state.
        """
        return self._run(calls.step(history, state, k, exclude, candidates))

    def score_live(
        self, history: Ids, candidates: Ids, ages: calls.Numbers, reads: calls.Numbers, counters: Any = None
    ) -> Scores:
        """Scores articles from their ages in seconds and their recent reads, and any further `counters`."""
        return self._run(calls.score_live(history, candidates, ages, reads, counters))

    def score_text(self, history: Ids, texts: Sequence[str], categories: Ids = ()) -> Scores:
        """Scores articles that the model has never seen."""
        return self._run(calls.score_text(history, texts, categories))

    def _run(self, call: Call[Result]) -> Result:
        started = time.monotonic()
        try:
            request = next(call)
            while True:
                request = call.send(wire.decode(self._send(*request, started)))
        except StopIteration as done:
            return done.value
        except grpc.RpcError as error:
            raise ServingError(error.code().name, error.details()) from error

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Connection):
    """As `Client`, for asyncio. Make it inside the event loop."""

    _grpc = grpc.aio

    async def recommend(
        self, history: Ids, k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None
    ) -> Answer:
        return (await self.recommend_many([history], k, exclude, candidates))[0]

    async def recommend_many(
        self, histories: Sequence[Ids], k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None
    ) -> list[Answer]:
        return await self._run(calls.recommend_many(histories, k, exclude, candidates))

    async def step(
        self, history: Ids, state: str = "", k: int = DEFAULT_K, exclude: Ids = (), candidates: Ids | None = None
    ) -> Answer:
        return await self._run(calls.step(history, state, k, exclude, candidates))

    async def score_live(
        self, history: Ids, candidates: Ids, ages: calls.Numbers, reads: calls.Numbers, counters: Any = None
    ) -> Scores:
        return await self._run(calls.score_live(history, candidates, ages, reads, counters))

    async def score_text(self, history: Ids, texts: Sequence[str], categories: Ids = ()) -> Scores:
        return await self._run(calls.score_text(history, texts, categories))

    async def _run(self, call: Call[Result]) -> Result:
        started = time.monotonic()
        try:
            request = next(call)
            while True:
                request = call.send(wire.decode(await self._send(*request, started)))
        except StopIteration as done:
            return done.value
        except grpc.RpcError as error:
            raise ServingError(error.code().name, error.details()) from error

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
