"""Where a run keeps things."""

import contextlib
import fcntl
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfseq.errors import InputError
from tfseq.export.versions import versions


@dataclass(frozen=True)
class Candidate:
    """What training leaves, laid out as a TFX Model artifact."""

    folder: Path

    @property
    def final(self) -> Path:
        return self.folder / "Format-Serving"

    @property
    def kept(self) -> Path:
        """Stored beside a served version, for `tfseq evaluate` and for notebooks."""
        return self.folder / "kept"

    @property
    def judged(self) -> Path:
        return self.kept / "judged"

    @property
    def keras_file(self) -> Path:
        return self.kept / "model.keras"

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"

    def history(self) -> dict[str, list[dict[str, float]]]:
        return json.loads(self.history_file.read_text())


@dataclass(frozen=True)
class Run:
    """The `output` folder of a config."""

    folder: Path

    @property
    def serving(self) -> Path:
        return self.folder / "serving"

    @property
    def models(self) -> Path:
        return self.folder / "models"

    def live(self) -> int | None:
        """The version that servers load now."""
        return max(versions(self.serving), default=None)

    def kept(self, version: int | str) -> Path:
        return self.models / str(version)

    def judged(self, version: int | str) -> Path:
        return self.kept(version) / "judged"

    def keras_file(self, version: int | str) -> Path:
        return self.kept(version) / "model.keras"

    @property
    def set_aside(self) -> Path:
        return self.folder / "set_aside.parquet"

    @property
    def run_lock(self) -> Path:
        return self.folder / ".running"

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Refuses a second training run. The lock ends with its process, however that ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.run_lock.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{self.folder}: another run is using this folder. Wait for it to end.") from None
            yield

    @property
    def block_list(self) -> Path:
        return self.folder / "blocked.json"

    @contextlib.contextmanager
    def publishing(self) -> Iterator[None]:
        """Waits for any other publisher, so that a refresh cannot put an older model over a newly trained one."""
        with (self.folder / ".publishing").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @property
    def pipeline(self) -> Path:
        return self.folder / "pipeline"

    @property
    def metrics_file(self) -> Path:
        return self.folder / "metrics.json"

    @property
    def report_file(self) -> Path:
        return self.folder / "report.html"

    @property
    def log_file(self) -> Path:
        return self.folder / "tfseq.log"
