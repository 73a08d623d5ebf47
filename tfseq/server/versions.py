"""Keeps the newest sound version of a serving folder loaded."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from tfseq.errors import InputError
from tfseq.export import servability
from tfseq.export.session import SessionModel
from tfseq.export.versions import read_manifest, versions
from tfseq.export.warm_up import WARM_UP
from tfseq.memory import return_memory
from tfseq.progress import logger

_POLL_SECONDS = 0.5
Stamp = frozenset[tuple[str, int, int]]


@dataclass(frozen=True, eq=False)
class Version:
    """Its session closes when the last request that holds it is done."""

    number: int
    stamp: Stamp
    model: SessionModel
    inputs: dict[str, dict[str, int]]  # for each signature, the DataType of each input


class Versions:
    def __init__(self, serving: Path) -> None:
        self._serving = serving
        self.live: Version | None = None
        self.failures: dict[int, tuple[Stamp, str]] = {}  # tried again only when their files change

    def update(self) -> None:
        """Loads the highest version that is not broken, unless it is live. With none to load, the live one stays."""
        numbers = versions(self._serving)
        self.failures = {number: failure for number, failure in self.failures.items() if number in numbers}
        for number in reversed(numbers):
            stamp = _stamp(self._serving / str(number))
            if self.live and (self.live.number, self.live.stamp) == (number, stamp):
                return
            if number in self.failures and self.failures[number][0] == stamp:
                continue
            try:
                self.live = _load(self._serving / str(number), stamp)
            # Whatever is wrong with its files, the server must go on.
            except Exception as error:
                self.failures = self.failures | {number: (stamp, str(error)[:500])}
                logger.error("Version %d cannot be served: %s", number, self.failures[number][1])
            else:
                self.failures = {other: failure for other, failure in self.failures.items() if other != number}
                logger.info("Version %d is live", number)
                return

    async def watch(self) -> None:
        while True:
            before = self.live and self.live.stamp, self.failures
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await asyncio.to_thread(self.update)
            except OSError as error:
                logger.error("%s cannot be read: %s", self._serving, error)
            if before != (self.live and self.live.stamp, self.failures):
                await asyncio.sleep(_POLL_SECONDS)
                await asyncio.to_thread(return_memory)


def _stamp(folder: Path) -> Stamp:
    stats = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return frozenset((str(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats.items())


def _load(folder: Path, stamp: Stamp) -> Version:
    read_manifest(folder)
    # A batch runs on its caller's thread alone: at these sizes, waking others costs more than they save.
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
    config.gpu_options.allow_growth = True
    # One after the other, so that the weights are never held twice.
    objections = servability.weight_objections(folder)
    return_memory()
    model = SessionModel(folder, config)
    if (folder / WARM_UP).exists():
        objections += servability.warm_up_objections(model, folder)
    if objections:
        raise InputError("; ".join(objections))
    inputs = {
        name: {key: tensor.dtype for key, tensor in part.inputs.items()} for name, part in model.signatures.items()
    }
    return Version(int(folder.name), stamp, model, {name: kinds for name, kinds in inputs.items() if kinds})
