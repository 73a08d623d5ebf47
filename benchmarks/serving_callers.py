"""Many callers at once, each asking again as soon as it is answered, through five swaps of which one is broken.

The client's retries are off. It exits with 1 if a call fails, or if a sound version never answers.
"""

import asyncio
import collections
import itertools
import sys
import time
from pathlib import Path

from benchmarks.serving_servers import BROKEN_VERSION, SWAPS, Server, push
from tfseq import AsyncClient, ServingError

# From a version's first answer to the next push, and from a broken push to the next.
_PAUSE_SECONDS = 5
_LONGEST_SWAP_SECONDS = 120


async def through_swaps(server: Server, serving: Path, histories: list[list[str]], callers: int) -> None:
    answers: collections.Counter[int] = collections.Counter()  # by version
    failures: collections.Counter[str] = collections.Counter()  # by gRPC code
    asked = itertools.cycle(histories)
    is_done = asyncio.Event()

    async def keep_calling() -> None:
        async with AsyncClient(server.address, retries=0) as client:
            while not is_done.is_set():
                try:
                    answers[(await client.recommend(next(asked))).version] += 1
                except ServingError as error:
                    failures[error.code] += 1

    calls = [asyncio.create_task(keep_calling()) for _ in range(callers)]
    pushed = range(2, 2 + SWAPS)
    await asyncio.sleep(_PAUSE_SECONDS)
    for number in pushed:
        await asyncio.to_thread(push, serving, number)
        started = time.monotonic()
        while number != BROKEN_VERSION and not answers[number] and time.monotonic() - started < _LONGEST_SWAP_SECONDS:
            await asyncio.sleep(0.05)
        if answers[number]:
            print(f"Version {number} answers after {time.monotonic() - started:.1f} s", flush=True)
        await asyncio.sleep(_PAUSE_SECONDS)
    is_done.set()
    await asyncio.gather(*calls)
    print(f"{callers} callers: {answers.total():,} answers, by version {dict(answers)}; failures {dict(failures)}")
    if failures or set(answers) != {1, *pushed} - {BROKEN_VERSION}:
        sys.exit(1)
