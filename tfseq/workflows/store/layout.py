"""Where a run keeps things."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfseq.config import Config
from tfseq.errors import InputError, TfseqError
from tfseq.export.versions import version_folder, versions
from tfseq.support import remote

_LOCK_NAME_DIGITS = 16


@dataclass(frozen=True)
class Candidate:
    """What training leaves, laid out as a TFX Model artifact."""

    folder: Path

    @property
    def final(self) -> Path:
        """The export that is served if the candidate passes the gate."""
        return self.folder / "Format-Serving"

    @property
    def kept(self) -> Path:
        """Stored beside a served version, for `tfseq evaluate` and for notebooks."""
        return self.folder / "kept"

    @property
    def judged(self) -> Path:
        """The export that the gate measures, which has not learnt from the validation data."""
        return self.kept / "judged"

    @property
    def keras_file(self) -> Path:
        """The final model in Keras' format, from which training can go on."""
        return self.kept / "model.keras"

    @property
    def checkpoint_file(self) -> Path:
        """The weights and optimiser state after the last whole epoch, for a run that resumes."""
        return self.folder / "checkpoint.npz"

    @property
    def record_file(self) -> Path:
        """The epochs and the samples. It is written last, so it marks a whole candidate."""
        return self.folder / "record.json"


@dataclass(frozen=True)
class Run:
    """The `output` folder of a config."""

    folder: Path

    @property
    def serving(self) -> Path:
        """The numbered exports, as TF Serving reads them."""
        return self.folder / "serving"

    @property
    def models(self) -> Path:
        """Holds each version's `kept` folder."""
        return self.folder / "models"

    def live(self) -> int | None:
        """The version that servers load now."""
        return max(versions(self.serving), default=None)

    def served(self, version: int) -> Path:
        """The export of this version."""
        return version_folder(self.serving, version)

    def kept(self, version: int | str) -> Path:
        """What is stored for this version and not served: `judged` and `keras_file`."""
        return self.models / str(version)

    def judged(self, version: int | str) -> Path:
        """This version's `Candidate.judged`."""
        return self.kept(version) / "judged"

    def keras_file(self, version: int | str) -> Path:
        """This version's `Candidate.keras_file`."""
        return self.kept(version) / "model.keras"

    @property
    def set_aside(self) -> Path:
        """The spans of time whose events are suspect, and left out of training."""
        return self.folder / "set_aside.json"

    @property
    def set_aside_events(self) -> Path:
        """Format 1 of `set_aside`, which a run migrates."""
        return self.folder / "set_aside.parquet"

    @property
    def run_lock(self) -> Path:
        """The file that `running` locks."""
        return self.folder / ".running"

    def running(self) -> contextlib.AbstractContextManager[None]:
        """Refuses a second training run."""
        return _alone(self.run_lock, self.folder)

    @property
    def tuning(self) -> Path:
        """What `tfseq tune` writes."""
        return self.folder / "tuning"

    def tuning_alone(self) -> contextlib.AbstractContextManager[None]:
        """Refuses a second tuning run."""
        return _alone(self.folder / ".tuning", self.folder)

    @property
    def checkpoints(self) -> Path:
        """Holds a `candidate` for each training that has not reported yet."""
        return self.folder / "checkpoints"

    def candidate(self, training_key: str) -> Candidate:
        """Where the training with this key keeps its candidate, until its run has reported."""
        return Candidate(self.checkpoints / training_key)

    @property
    def block_list(self) -> Path:
        """The raw ids that must not be recommended."""
        return self.folder / "blocked.json"

    @contextlib.contextmanager
    def publishing(self) -> Iterator[None]:
        """Waits for any other publisher, so that a refresh cannot put an older model over a newly trained one."""
        with (self.folder / ".publishing").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with remote.up_to_date(self.folder):
                yield

    @property
    def pipeline(self) -> Path:
        """The artefacts of the TFX pipeline."""
        return self.folder / "pipeline"

    @property
    def metrics_file(self) -> Path:
        """The last run's figures, for programs."""
        return self.folder / "metrics.json"

    @property
    def report_file(self) -> Path:
        """The last run's figures, for people."""
        return self.folder / "report.html"

    @property
    def log_file(self) -> Path:
        return self.folder / "tfseq.log"


@contextlib.contextmanager
def _alone(lock_file: Path, folder: Path) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with lock_file.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another run is using this folder. Wait for it to end.") from None
        yield


@contextlib.contextmanager
def with_local_output(config: Config, to_train: bool = False) -> Iterator[Config]:
    """The config with a local output folder: for a remote one, a copy whose changes go back at the end.

    Args:
        config: its `output` is a folder or a URL.
        to_train: whether to refuse a second training run on the same URL from this machine.
    """
    url = config.output
    if not isinstance(url, remote.Url):
        yield config
        return
    # The copy's own lock is of no use. This one holds on one machine.
    digest = hashlib.sha256(str(url).encode()).hexdigest()[:_LOCK_NAME_DIGITS]
    lock_file = Path(tempfile.gettempdir(), f"tfseq-{os.getuid()}-{digest}")
    lock = _alone(lock_file, url) if to_train else contextlib.nullcontext()
    with lock, remote.mirrored(url, ["pipeline"]) as folder:
        try:
            yield config.model_copy(update={"output": folder})
        except TfseqError as error:
            error.args = (str(error).replace(str(folder), str(url)),)
            raise
