"""The sync and the async client."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import grpc

from . import calls, wire
from .answers import Answer, Scores
from .calls import Call, Reply, Request, Result
from .connection import Connection, serving_errors
from .events import Times, Types
from .inputs import DEFAULT_K, Ids, Numbers
from .methods import Methods
from .rules import Boost, MaxPer, Where


class Client(Connection, Methods):
    """Asks a served model. A failed call raises `ServingError`. Threads may share a client.

        with Client("127.0.0.1:8500") as client:
            print(client.recommend(["tents-3", "tents-4"], k=5).items)

    `Connection` describes the arguments.
    """

    _grpc = grpc

    def _sender(self) -> Callable[[Request], Reply]:
        deadline = self._deadline()

        def send(request: Request) -> Reply:
            with serving_errors(request):
                return wire.decode(self._send(request, deadline))

        return send

    def close(self) -> None:
        """Closes the connections. Leaving a `with` block does so too."""
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Connection):
    """As `Client`, for asyncio: `Methods` describes each method. Make it inside the event loop."""

    _grpc = grpc.aio

    async def recommend(
        self,
        history: Ids,
        k: int = DEFAULT_K,
        exclude: Ids = (),
        candidates: Ids | None = None,
        *,
        types: Types | None = None,
        times: Times | None = None,
        goal: str | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> Answer:
        """As `Client.recommend`."""
        wanted = calls.wishes(k, exclude, candidates, goal, where, max_per, boost)
        return (await self._run(calls.recommend_many([history], [types], [times], wanted)))[0]

    async def recommend_many(
        self,
        histories: Sequence[Ids],
        k: int = DEFAULT_K,
        exclude: Ids = (),
        candidates: Ids | None = None,
        *,
        types: Sequence[Types | None] | None = None,
        times: Sequence[Times | None] | None = None,
        goal: str | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> list[Answer]:
        """As `Client.recommend_many`."""
        wanted = calls.wishes(k, exclude, candidates, goal, where, max_per, boost)
        return await self._run(calls.recommend_many(histories, types, times, wanted))

    async def similar(self, item: str | int, k: int = DEFAULT_K) -> Answer:
        """As `Client.similar`."""
        return (await self.similar_many([item], k))[0]

    async def similar_many(self, items: Ids, k: int = DEFAULT_K) -> list[Answer]:
        """As `Client.similar_many`."""
        return await self._run(calls.for_items("similar", items, k))

    async def bought_together(self, item: str | int, k: int = DEFAULT_K) -> Answer:
        """As `Client.bought_together`."""
        return (await self.bought_together_many([item], k))[0]

    async def bought_together_many(self, items: Ids, k: int = DEFAULT_K) -> list[Answer]:
        """As `Client.bought_together_many`."""
        return await self._run(calls.for_items("bought_together", items, k))

    async def step(
        self,
        history: Ids,
        state: str = "",
        k: int = DEFAULT_K,
        exclude: Ids = (),
        candidates: Ids | None = None,
        *,
        types: Types | None = None,
        times: Times | None = None,
        goal: str | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> Answer:
        """As `Client.step`."""
        wanted = calls.wishes(k, exclude, candidates, goal, where, max_per, boost)
        return await self._run(calls.step(history, types, times, state, wanted))

    async def score_live(
        self, history: Ids, candidates: Ids, ages: Numbers, reads: Numbers, counters: Any = None
    ) -> Scores:
        """As `Client.score_live`."""
        return await self._run(calls.score_live(history, candidates, ages, reads, counters))

    async def score_text(self, history: Ids, texts: Sequence[str], categories: Ids = ()) -> Scores:
        """As `Client.score_text`."""
        return await self._run(calls.score_text(history, texts, categories))

    async def _run(self, call: Call[Result]) -> Result:
        deadline = self._deadline()
        try:
            request = next(call)
            while True:
                with serving_errors(request):
                    reply = wire.decode(await self._send(request, deadline))
                request = call.send(reply)
        except StopIteration as done:
            return done.value

    async def close(self) -> None:
        """Closes the connections. Leaving an `async with` block does so too."""
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
