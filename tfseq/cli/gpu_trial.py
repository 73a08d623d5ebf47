"""Trains, exports and serves a demo's model on a card and on the CPU, and compares the two.

TensorFlow chooses its devices once, so each part runs in a new process.
"""

import asyncio
import math
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pyarrow import csv

from tfseq.client import Answer, AsyncClient
from tfseq.config import Config
from tfseq.data.demo import DEMOS
from tfseq.errors import TfseqError
from tfseq.support import gpu

Result = TypeVar("Result")

# As a share of the CPU's MRR. Sums in another order lead to another model, though to one as good.
MRR_TOLERANCE = 0.05
# Between two servers of one export, which differ only by rounding.
SCORE_TOLERANCE = 1e-3
_ITEMS_ASKED = 10
# A server's first call on a card loads its kernels.
_CALL_SECONDS = 120


class Training(NamedTuple):
    """What came of one run."""

    device: str  # as the run said it
    mrr: float  # on the validation slice
    seconds: float  # of the whole run


class Serving(NamedTuple):
    """What came of asking one server."""

    answers: list[Answer]
    card_bytes: int  # the most of a card's memory that the server held


class Comparison(NamedTuple):
    """Both servers serve the export that the card trained."""

    card_training: Training
    cpu_training: Training
    card_serving: Serving
    cpu_serving: Serving

    def score_gap(self) -> float:
        """The largest difference between the servers' scores, or infinity if their answers differ in more than that."""
        pairs = zip(self.card_serving.answers, self.cpu_serving.answers, strict=True)
        return max(_score_gap(on_card, on_cpu) for on_card, on_cpu in pairs)

    def objections(self) -> list[str]:
        """Each way in which the GPU fell short. None means a pass."""
        found = []
        if not self.card_training.device.startswith("GPU"):
            found.append("it did not train on the GPU")
        if not self.card_serving.card_bytes:
            found.append("it was not served from the GPU")
        if abs(self.card_training.mrr - self.cpu_training.mrr) > MRR_TOLERANCE * self.cpu_training.mrr:
            found.append(f"its MRR differs from the CPU's by over {MRR_TOLERANCE:.0%}")
        if self.score_gap() > SCORE_TOLERANCE:
            found.append(f"its served scores differ from the CPU's by over {SCORE_TOLERANCE}")
        return found


def _score_gap(one: Answer, other: Answer) -> float:
    if one.status != other.status or len(one.items) != len(other.items):
        return math.inf
    others = dict(zip(other.items, other.scores, strict=True))
    # Near ties may swap places, even across the end of the list. An item that is not there must tie with the last.
    gaps = [abs(score - others.get(item, other.scores[-1])) for item, score in zip(one.items, one.scores, strict=True)]
    return math.inf if any(map(math.isnan, gaps)) else max(gaps, default=0.0)


def usual_device(folder: Path) -> str:
    """What a run would train on. The log goes into `folder`."""
    return _in_new_process(folder / "devices.log", True, _usual_device)


def compare(model: str, folder: Path) -> Comparison:
    """Trains and serves a demo on the GPU and on the CPU.

    Args:
        model: the type of model, as a key of `DEMOS`.
        folder: a new one, for the data, runs and logs.
    """
    demo = DEMOS[model]()
    folder.mkdir()
    data = {}
    for key, (name, table) in demo.files.items():
        data[key] = folder / name
        csv.write_csv(table, data[key])

    def train(side: str) -> Training:
        config = Config.parse({"model": {"type": model}, "data": data, "output": folder / side}, "check-gpu")
        return _in_new_process(folder / f"train-{side}.log", side == "gpu", _train, config)

    def serve(side: str) -> Serving:
        return _in_new_process(folder / f"serve-{side}.log", side == "gpu", _serve, folder / "gpu", demo.histories)

    return Comparison(train("gpu"), train("cpu"), serve("gpu"), serve("cpu"))


def _in_new_process(log: Path, uses_card: bool, work: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin, (log, uses_card)) as process:
        try:
            return process.submit(work, *arguments).result()
        except Exception as error:  # a crash of the process too
            with log.open("a") as file:
                traceback.print_exception(error, file=file)
            raise TfseqError(f"the check failed with {type(error).__name__}. The details are in {log}") from error


def _begin(log: Path, uses_card: bool) -> None:
    with log.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    if uses_card:
        gpu.set_up()
    else:
        gpu.keep_off()


def _usual_device() -> str:
    from tfseq.ops import devices

    return devices.description(devices.strategy_named("one"))


def _train(config: Config) -> Training:
    from tfseq.export.versions import find_model, read_manifest
    from tfseq.workflows.steps.prepare import prepare
    from tfseq.workflows.train import train

    started = time.monotonic()
    outcome = train(config, prepare(config))
    outcome.raise_if_refused()
    assert outcome.validation is not None
    device = read_manifest(find_model(config.output))["device"]
    return Training(device, outcome.validation.figures["model"]["mrr"], time.monotonic() - started)


def _serve(run: Path, histories: list[list[str]]) -> Serving:
    import tensorflow as tf

    answers = asyncio.run(_ask_a_server(run / "serving", histories))
    has_card = bool(tf.config.list_physical_devices("GPU"))
    return Serving(answers, tf.config.experimental.get_memory_info("GPU:0")["peak"] if has_card else 0)


async def _ask_a_server(serving: Path, histories: list[list[str]]) -> list[Answer]:
    from tfseq.server.embedded import running

    async with running(serving, port=0) as server, AsyncClient(server.grpc_address, timeout=_CALL_SECONDS) as client:
        # The first goes through `serving_default`, and the second through `recommend`.
        plain = await client.recommend_many(histories)
        return plain + await client.recommend_many(histories, _ITEMS_ASKED, exclude=plain[0].items[:1])
