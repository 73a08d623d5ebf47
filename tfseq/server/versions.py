"""Keeps the versions of a serving folder loaded that TF Serving would, with our model config."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from tfseq.errors import InputError
from tfseq.export import servability
from tfseq.export.graph_runner import SessionModel
from tfseq.export.labels import LOADED_VERSIONS, read_labels
from tfseq.export.versions import read_manifest, version_folder, versions
from tfseq.export.warm_up import WARM_UP
from tfseq.support.memory import return_memory
from tfseq.support.progress import logger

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
    """The versions that a server has loaded.

    `update` runs in another thread than its readers, so it replaces each collection and never changes one.

    Args:
        serving: the folder that holds the numbered versions.
    """

    def __init__(self, serving: Path) -> None:
        self._serving = serving
        self.loaded: dict[int, Version] = {}
        self.labels: dict[str, int] = {}
        self.failures: dict[int, tuple[Stamp, str]] = {}  # tried again only when their files change
        self.ever_loaded: frozenset[int] = frozenset()

    @property
    def live(self) -> Version | None:
        """The one that answers a call that names no version."""
        loaded = self.loaded
        return loaded[max(loaded)] if loaded else None

    def update(self) -> None:
        """Loads the newest versions, or all those of a folder with labels. With none to load, the live one stays."""
        numbers = versions(self._serving)
        labels = read_labels(self._serving)
        self.failures = {number: failure for number, failure in self.failures.items() if number in numbers}
        wanted = numbers if labels else numbers[-LOADED_VERSIONS:]
        # Before loading as well, so that no more versions are held at once than are wanted.
        self._unload_all_but(wanted)
        for number in reversed(numbers):
            if number in wanted or not self.loaded:
                self._refresh(number)
        self._move(labels)
        self._unload_all_but(wanted)

    def _unload_all_but(self, wanted: list[int]) -> None:
        needed = {*wanted, *self.labels.values()}
        kept = {number: version for number, version in self.loaded.items() if number in needed}
        if kept:
            self.loaded = kept

    def _move(self, labels: dict[str, int]) -> None:
        """As on TF Serving, no label moves until each that has a version already has its new one loaded."""
        if all(number in self.loaded or self.labels.get(label, number) == number for label, number in labels.items()):
            self.labels = labels

    def _refresh(self, number: int) -> None:
        """Loads this version, unless it has been loaded or has failed with its files as they are."""
        folder = version_folder(self._serving, number)
        stamp = _stamp(folder)
        if number in self.loaded and self.loaded[number].stamp == stamp:
            return
        if number in self.failures and self.failures[number][0] == stamp:
            return
        try:
            self.loaded = self.loaded | {number: _load(folder, stamp)}
        # Whatever is wrong with its files, the server must go on.
        except Exception as error:
            self.failures = self.failures | {number: (stamp, str(error)[:500])}
            logger.error("Version %d cannot be served: %s", number, self.failures[number][1])
        else:
            self.failures = {other: failure for other, failure in self.failures.items() if other != number}
            self.ever_loaded |= {number}
            logger.info("Version %d is %s", number, "live" if number == max(self.loaded) else "loaded")

    async def watch(self) -> None:
        """Follows the folder until it is cancelled, and hands back the memory of each version that it unloads."""
        while True:
            before = self._stamps()
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await asyncio.to_thread(self.update)
            except OSError as error:
                logger.error("%s cannot be read: %s", self._serving, error)
            if before != self._stamps():
                await asyncio.sleep(_POLL_SECONDS)
                await asyncio.to_thread(return_memory)

    def _stamps(self) -> set[Stamp]:
        return {version.stamp for version in self.loaded.values()} | {stamp for stamp, _ in self.failures.values()}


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
