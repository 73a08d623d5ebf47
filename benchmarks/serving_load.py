"""Open-loop load on loopback: requests leave at random, whatever the server does, and count from when they were due.

`rates` finds the most that the embedded server and a plain one take with p90 under 7 ms.
`soak` swaps versions under load, one of them to a broken version.
"""

import argparse
import collections
import contextlib
import gc
import itertools
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import grpc
import numpy as np

from tfseq.client import wire

LIMIT_MS = 7


@contextlib.contextmanager
def started(*words: object) -> Iterator[tuple[str, int]]:
    """A server's address and process id."""
    with subprocess.Popen([sys.executable, "-m", *map(str, words)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "gRPC on" in line).split()[-1], process.pid
        finally:
            process.terminate()


def offer(address: str, requests: list[bytes], rate: float, seconds: float) -> tuple[np.ndarray, collections.Counter]:
    """Each request's milliseconds, and how many ended in each status code."""
    gaps = np.random.default_rng().exponential(1 / rate, int(rate * seconds))
    waits, replies, answered = [], collections.Counter(), threading.Semaphore(0)

    def record(due: float, call: grpc.Future) -> None:
        waits.append(1000 * (time.perf_counter() - due))
        replies[call.code().name] += 1
        answered.release()

    with grpc.insecure_channel(address) as channel:
        predict = channel.unary_unary(wire.PREDICT)
        predict(requests[0], timeout=30)
        for due, request in zip((time.perf_counter() + np.cumsum(gaps)).tolist(), itertools.cycle(requests)):
            if (early := due - time.perf_counter()) > 0:
                time.sleep(early)
            predict.future(request, timeout=10).add_done_callback(partial(record, due))
        for _ in gaps:
            answered.acquire()
    return np.array(waits), replies


def describe(waits: np.ndarray, replies: collections.Counter) -> str:
    percentiles = "  ".join(f"p{share} {np.percentile(waits, share):6.1f}" for share in (50, 90, 99))
    return f"{percentiles} ms  {dict(replies)}"


def rates(serving: Path, requests: list[bytes], seconds: float) -> None:
    servers = {
        "plain": ("benchmarks.plain_server", serving / "1"),
        "embedded": ("tfseq", "serve", serving, "--embedded", "--port", 0),
    }
    with contextlib.ExitStack() as stack:
        addresses = {name: stack.enter_context(started(*words))[0] for name, words in servers.items()}
        best, overloaded = dict.fromkeys(servers, 0), set()
        # In turns, each until it is far past the limit.
        for rate in (round(100 * 1.3**step, -1) for step in range(18)):
            for name in [name for name in servers if name not in overloaded]:
                waits, replies = offer(addresses[name], requests, rate, seconds)
                print(f"{name:>9} at {rate:5,.0f} a second: {describe(waits, replies)}", flush=True)
                if np.percentile(waits, 90) < LIMIT_MS and set(replies) == {"OK"}:
                    best[name] = rate
                elif np.percentile(waits, 50) > 4 * LIMIT_MS:
                    overloaded.add(name)
    print(f"Most with p90 under {LIMIT_MS} ms: {best}")


def soak(serving: Path, requests: list[bytes], rate: float, minutes: float) -> None:
    with (
        started("tfseq", "serve", serving, "--embedded", "--port", 0) as (address, pid),
        grpc.insecure_channel(address) as channel,
    ):
        for number in range(1, 7):
            if number > 1:
                draft = shutil.copytree(serving / "1", serving / "draft")
                if number == 4:
                    (draft / "variables/variables.data-00000-of-00001").write_bytes(b"cut short")
                draft.rename(serving / str(number))
            result = describe(*offer(address, requests, rate, 60 * minutes / 6))
            live, _ = wire.decode(channel.unary_unary(wire.PREDICT)(requests[0]))
            [memory] = (
                line.split()[1] for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "VmRSS" in line
            )
            print(f"newest {number}, live {live}, {int(memory) / 1024:,.0f} MB: {result}", flush=True)


def prepare(data: Path, serving: Path, rerank: bool) -> list[list[str]]:
    from benchmarks.serving_requests import export_diginetica, real_histories

    export_diginetica(data, serving / "1", rerank=rerank)
    return real_histories(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("test", choices=["rates", "soak"])
    parser.add_argument("--seconds", type=float, default=4, help="at each rate")
    parser.add_argument("--minutes", type=float, default=10, help="of the soak")
    parser.add_argument("--rate", type=float, default=500, help="of the soak")
    parser.add_argument("--no-head", action="store_true", help="serve the GRU alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # TensorFlow stays out of the process that makes the load.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            histories = pool.apply(prepare, (arguments.data, Path(folder), not arguments.no_head))
        rows = ([{"history": "\t".join(history)}] for history in histories)
        requests = [wire.encode({"name": "tfseq"}, "serving_default", row) for row in rows]
        gc.freeze()
        if arguments.test == "rates":
            rates(Path(folder), requests, arguments.seconds)
        else:
            soak(Path(folder), requests, arguments.rate, arguments.minutes)


if __name__ == "__main__":
    main()
