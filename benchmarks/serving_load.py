"""Open-loop load on loopback: requests leave at random, whatever the server does, and count from when they were due.

`rates` finds the most that each server takes with p90 under 7 ms.
`soak` swaps versions under load, one of them to a broken version.
`callers` does so under a closed loop of many callers: see serving_callers.py.
"""

import argparse
import asyncio
import collections
import contextlib
import gc
import itertools
import multiprocessing
import shutil
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import grpc
import numpy as np

from benchmarks.serving_callers import through_swaps
from benchmarks.serving_servers import SERVERS, SWAPS, Server, push, started
from tfseq import Client
from tfseq.client import wire

LIMIT_MS = 7


def offer(address: str, requests: list[bytes], rate: float, seconds: float) -> tuple[np.ndarray, collections.Counter]:
    """Each request's milliseconds, and how many ended in each status code."""
    gaps = np.random.default_rng().exponential(1 / rate, int(rate * seconds))
    waits = []
    replies = collections.Counter()
    answered = threading.Semaphore(0)

    def record(due: float, call: grpc.Future) -> None:
        waits.append(1000 * (time.perf_counter() - due))
        replies[call.code().name] += 1
        answered.release()

    with grpc.insecure_channel(address) as channel:
        predict = channel.unary_unary(wire.PREDICT)
        predict(requests[0], timeout=30)
        for due, request in zip((time.perf_counter() + np.cumsum(gaps)).tolist(), itertools.cycle(requests)):
            early = due - time.perf_counter()
            if early > 0:
                time.sleep(early)
            predict.future(request, timeout=10).add_done_callback(partial(record, due))
        for _ in gaps:
            answered.acquire()
    return np.array(waits), replies


def describe(waits: np.ndarray, replies: collections.Counter) -> str:
    percentiles = "  ".join(f"p{share} {np.percentile(waits, share):6.1f}" for share in (50, 90, 99))
    return f"{percentiles} ms  {dict(replies)}"


def rates(servers: list[str], serving: Path, requests: list[bytes], seconds: float) -> None:
    with contextlib.ExitStack() as stack:
        addresses = {name: stack.enter_context(started(name, serving)).address for name in servers}
        best = dict.fromkeys(servers, 0)
        overloaded = set()
        # In turns, each until it is far past the limit.
        for rate in (round(100 * 1.3**step, -1) for step in range(18)):
            for name in [name for name in servers if name not in overloaded]:
                waits, replies = offer(addresses[name], requests, rate, seconds)
                print(f"{name:>10} at {rate:5,.0f} a second: {describe(waits, replies)}", flush=True)
                if np.percentile(waits, 90) < LIMIT_MS and set(replies) == {"OK"}:
                    best[name] = rate
                elif np.percentile(waits, 50) > 4 * LIMIT_MS:
                    overloaded.add(name)
    print(f"Most with p90 under {LIMIT_MS} ms: {best}")


def soak(server: Server, serving: Path, requests: list[bytes], rate: float, minutes: float) -> None:
    with Client(server.address) as client:
        for number in range(1, 2 + SWAPS):
            if number > 1:
                push(serving, number)
            result = describe(*offer(server.address, requests, rate, 60 * minutes / (1 + SWAPS)))
            live = client.recommend([]).version
            print(f"newest {number}, live {live}, {server.megabytes():,.0f} MB: {result}", flush=True)


def prepare(data: Path, serving: Path, export: Path | None, rerank: bool) -> list[list[str]]:
    """Fills the serving folder with version 1, and returns the histories to ask for."""
    from benchmarks.serving_requests import export_diginetica, real_histories

    if export is None or not export.exists():
        export_diginetica(data, export or serving / "1", rerank=rerank)
    if export is not None:
        shutil.copytree(export, serving / "1")
    return real_histories(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("test", choices=["rates", "soak", "callers"])
    parser.add_argument("servers", nargs="+", choices=SERVERS, help="only `rates` takes several")
    parser.add_argument("--export", type=Path, help="keeps the model in this folder, so that it is trained only once")
    parser.add_argument("--seconds", type=float, default=4, help="at each rate")
    parser.add_argument("--minutes", type=float, default=10, help="of the soak")
    parser.add_argument("--rate", type=float, default=500, help="of the soak")
    parser.add_argument("--callers", type=int, default=200)
    parser.add_argument("--no-head", action="store_true", help="train the GRU alone")
    arguments = parser.parse_args()
    if arguments.test != "rates" and arguments.servers not in (["tf-serving"], ["embedded"]):
        parser.error(f"{arguments.test} takes one server: tf-serving or embedded")
    with tempfile.TemporaryDirectory() as folder:
        serving = Path(folder)
        # TensorFlow stays out of the process that makes the load.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            histories = pool.apply(prepare, (arguments.data, serving, arguments.export, not arguments.no_head))
        rows = ([{"history": "\t".join(history)}] for history in histories)
        requests = [wire.encode({"name": "tfseq"}, "serving_default", row) for row in rows]
        gc.freeze()
        if arguments.test == "rates":
            rates(arguments.servers, serving, requests, arguments.seconds)
            return
        with started(arguments.servers[0], serving) as server:
            if arguments.test == "soak":
                soak(server, serving, requests, arguments.rate, arguments.minutes)
            else:
                asyncio.run(through_swaps(server, serving, histories, arguments.callers))


if __name__ == "__main__":
    main()
