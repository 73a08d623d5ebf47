"""What the steps of a run ask of its task."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, Generic

import numpy as np
import pyarrow as pa

from tfseq.config import Config
from tfseq.data.catalogue import Catalogue
from tfseq.data.log import Log, Part, Split, Summary
from tfseq.data.news.merging import Newest
from tfseq.data.reading.load import load_log
from tfseq.data.sessions import Sessions
from tfseq.errors import InputError

NO_INTAKE = "without data.items this model learns new items only by training. Give --block, --unblock or --block-list."


class TaskLog(ABC, Generic[Part]):
    """One log, as a task reads it. Its parts are `Sessions` or `News`. Times are in microseconds."""

    @abstractmethod
    def summary(self) -> Summary:
        """The log's, with the rows that the task drops too."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What the data lacks, and what is done about it."""

    @abstractmethod
    def target_times(self) -> np.ndarray:
        """[targets] the time of each event that a model can be judged on."""

    @abstractmethod
    def count_targets_after(self, time: int) -> int:
        """How many of the events that a model learns to predict are later than `time`."""

    @abstractmethod
    def split(self, share: float, max_targets: int | None, after: int | None) -> Split[Part]:
        """The arguments are those of `Log.split`."""

    @abstractmethod
    def test_part(self, test_log: Log) -> tuple[Part, Summary]:
        """What a model of this log is tested on, and what `test_log` was read as."""


class Task(ABC, Generic[Part]):
    """A kind of data that models learn from. Its parts are `Sessions` or `News`."""

    # Whether all of a user's events are one history, whatever their sessions and pauses.
    joins_visits: ClassVar[bool]
    # Whether its models store people's histories, which must go when those leave the log.
    stores_histories: ClassVar[bool]
    # Whether items stay in demand for weeks. If so, a shift among the top ones is drift, and silence retires one.
    has_lasting_items: ClassVar[bool]
    # Whether a refresh can give a trained model new items and events, through `take_in`.
    has_intake: ClassVar[bool] = False

    def __init__(self, config: Config) -> None:
        self.config = config

    def load_log(self, source: Path, excluded: Collection[Path] = ()) -> Log:
        """A file, folder or glob of events, without the `excluded` files."""
        return load_log(source, self.config.data, excluded, self.joins_visits)

    def required_ids(self) -> pa.Array | None:
        """The ids of the config's catalogue, if events of other items do not count."""
        return None

    def shop_catalogue(self) -> Catalogue | None:
        """The config's `data.items`, which a model gets through its vocabulary."""
        return None

    @abstractmethod
    def read(self, log: Log) -> TaskLog[Part]:
        """`log`, joined with any catalogue of the config's."""

    def describe(self, log: Log) -> Summary:
        """What `log` and any catalogue are read as, for `tfseq inspect`."""
        return log.summary

    @abstractmethod
    def is_split_by_time(self, log: Log) -> bool:
        """Whether the validation slice holds the newest events, so that it can be new to the live model."""

    @abstractmethod
    def part_of(self, sessions: Sessions) -> Part:
        """The part whose `as_sessions` gave these, after they have passed through the pipeline's records."""

    def catalogue_of(self, part: Part) -> Catalogue | None:
        """What `part` knows of its items, such as their titles."""
        return None

    @abstractmethod
    def tuning_split(self, split: Split[Part]) -> Split[Part]:
        """Cut from `split.train` alone, or the gate's figure would flatter the winner."""

    @abstractmethod
    def watched_part(self, held_out: Part) -> Part:
        """What a trial is measured on after each epoch."""

    def titled_items(self) -> Catalogue | None:
        """The config's catalogue, read only to show people its titles."""
        return None

    def take_in(self, model: Any, newest: Newest) -> dict[str, int]:
        """For one who holds `run.publishing`. Gives the live `model` what a refresh has read, and counts it."""
        raise InputError(NO_INTAKE)
