"""What a version's manifest records of the log and the settings that it was trained with. No TensorFlow."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pydantic

from tfseq.config import Config, DataSettings, GateSettings
from tfseq.data.catalogue import CatalogueFacts
from tfseq.data.log import Log
from tfseq.data.times import DAY
from tfseq.evaluation.gate import LEAST_CASES, Recorded
from tfseq.recipes import MODEL_SETTINGS
from tfseq.screening.signs import Sign
from tfseq.support.settings import Settings

SomeSettings = TypeVar("SomeSettings", bound=Settings)
# Paths have no bearing on a model: a run folder may move.
_PATHS_AND_ENGINE = {"events", "test_events", "items", "articles", "impressions", "vectors", "engine"}
_SLICE_SETTINGS = {"validation_share", "max_validation_clicks"}
# They change what a model learns from, and not which events count.
_CATALOGUE_SETTINGS = {"item_columns", "item_header", "item_encoding", "attribute_columns"}
_VERDICT_SETTINGS = {"min_lift", "max_drop"}
# Some events always come late. A day has grown if it gained more than this share.
_MOST_LATE_SHARE = 0.1


@dataclass(frozen=True)
class LearntLog:
    """A log, and how a run used it. Times are in microseconds."""

    digest: str
    events: int
    first_time: int
    last_time: int
    new_after: int | None = None  # if set, the validation slice was cut from the events after this time
    is_warm: bool = False
    judged_share: float | None = None  # the slice's share of the targets that it was cut from
    days: dict[int, int] = field(default_factory=dict)  # how many events each day has, by days since 1970
    usual: dict[str, Sign] = field(default_factory=dict)  # what the screening measures on a day of it

    @classmethod
    def of(cls, log: Log) -> Self:
        first = int(log.times.min())
        last = int(log.times.max())
        return cls(log.digest(), len(log.times), first, last, days=events_by_day(log.times))

    def grown_days(self, times: np.ndarray) -> list[int]:
        """The days of this log that have clearly more events among `times`, as when a file came late."""
        if not self.days:
            return []
        return grown_days(self.days, times[(self.first_time <= times) & (times <= self.last_time)])


def grown_days(old_counts: dict[int, int], times: np.ndarray) -> list[int]:
    counts = events_by_day(times)
    return [day for day, count in counts.items() if count > (1 + _MOST_LATE_SHARE) * old_counts.get(day, 0)]


def events_by_day(times: np.ndarray) -> dict[int, int]:
    days, counts = np.unique(times // DAY, return_counts=True)
    return dict(zip(days.tolist(), counts.tolist(), strict=True))


class Bearing(NamedTuple):
    """The settings that bear on a model or its verdict, in groups that are compared between runs."""

    task: tuple[Any, ...]  # a figure means nothing for another task
    model: dict[str, Any]
    reading: dict[str, Any]  # which events count, and how they form sessions
    slicing: dict[str, Any]
    verdict: dict[str, Any]
    goal: str | None  # a figure means nothing for another

    @classmethod
    def of(cls, config: dict[str, Any]) -> Self:
        """From a config as JSON. A setting that is newer than it has its default."""
        stored_model = config.get("model", {})
        model = _with_defaults(MODEL_SETTINGS[stored_model.get("type", "gru4rec")], stored_model)
        data = _with_defaults(DataSettings, config.get("data", {"events": ""})).model_dump(mode="json")
        gate = _with_defaults(GateSettings, config.get("gate", {})).model_dump(mode="json")
        inputs = {"has_vectors": data["vectors"] is not None, "has_items": data["items"] is not None}
        inputs["has_impressions"] = data["impressions"] is not None
        inputs |= {name: data[name] for name in _CATALOGUE_SETTINGS}
        return cls(
            task=(stored_model.get("type"), model.usual_protocol, data["protocol"]),
            model=model.model_dump(mode="json") | inputs,
            reading={
                name: data[name] for name in data.keys() - _PATHS_AND_ENGINE - _SLICE_SETTINGS - _CATALOGUE_SETTINGS
            },
            slicing={name: data[name] for name in _SLICE_SETTINGS},
            verdict={name: gate[name] for name in _VERDICT_SETTINGS},
            goal=gate["goal"],
        )


def _with_defaults(kind: type[SomeSettings], stored: dict[str, Any]) -> SomeSettings:
    known = {name: value for name, value in stored.items() if name in kind.model_fields}
    return kind.model_validate(known)


@dataclass(frozen=True)
class Record:
    """Of a version that a run trained, or of a copy of one."""

    learnt: LearntLog
    settings: Bearing
    figure: Recorded | None  # its validation MRR, if that was measured on enough cases to mean something

    @classmethod
    def of(cls, manifest: dict[str, Any]) -> Self | None:
        """None for a model that was exported by hand."""
        if "learnt" not in manifest:
            return None
        validation = manifest.get("validation")
        figure = None
        if validation and validation["predictions"] >= LEAST_CASES:
            figure = Recorded(validation["figures"]["model"]["mrr"], validation["predictions"])
        return cls(_LEARNT.validate_python(manifest["learnt"]), Bearing.of(manifest["config"]), figure)

    def is_of_the_task(self, config: Config) -> bool:
        return self.settings.task == bearing_of(config).task


def catalogue_facts(manifest: dict[str, Any]) -> CatalogueFacts | None:
    """Of a version that has a shop's catalogue."""
    return CatalogueFacts(**manifest["catalogue"]) if "catalogue" in manifest else None


def bearing_of(config: Config) -> Bearing:
    return Bearing.of(config.model_dump(mode="json"))


_LEARNT = pydantic.TypeAdapter(LearntLog)
