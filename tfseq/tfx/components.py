"""The components that stock TFX has no right version of."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import pydantic
import tensorflow as tf
from tensorflow_data_validation.utils.anomalies_util import load_anomalies_binary
from tfx import v1 as tfx
from tfx.components.pusher import executor as pusher_executor
from tfx.components.util import model_utils
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import artifact_utils
from tfx.types import standard_artifacts as artifacts

from tfseq.config import Config
from tfseq.data.log import HasSessions
from tfseq.evaluation import gate
from tfseq.support import remote
from tfseq.tfx import examples as records
from tfseq.workflows.report.outcome import Outcome
from tfseq.workflows.steps import release
from tfseq.workflows.steps.prepare import DataFacts, Prepared, prepare
from tfseq.workflows.steps.review import Review, review_of
from tfseq.workflows.steps.screen import screen
from tfseq.workflows.store.layout import Candidate, Run, with_local_output
from tfseq.workflows.tasks import task_of

_FACTS = pydantic.TypeAdapter(DataFacts)
_REVIEW = pydantic.TypeAdapter(Review)
_take_prepared: ContextVar[Callable[[], Prepared] | None] = ContextVar("take_prepared", default=None)


@contextlib.contextmanager
def already_prepared(take: Callable[[], Prepared]) -> Iterator[None]:
    """An ExampleGen that runs in here, in this thread, gets its data from `take` and does not read the log again.

    TFX itself passes a component only text and files.
    """
    before = _take_prepared.set(take)
    try:
        yield
    finally:
        _take_prepared.reset(before)


@tfx.dsl.components.component
def ExampleGen(
    examples: OutputArtifact[artifacts.Examples],
    plan: OutputArtifact[artifacts.HyperParameters],
    config: Parameter[str],
) -> None:
    """One example a session, split by time. The stock one splits by hash, which leaks the future.

    It ends the run if there is nothing new, or if the new events are suspect.
    """
    with with_local_output(Config.model_validate_json(config)) as settings:
        take_prepared = _take_prepared.get()
        prepared = take_prepared() if take_prepared else prepare(settings)
        screen(settings, prepared)
    _write(plan, "plan.json", records.PLAN, prepared.plan)
    splits = dict(zip((records.TRAIN, records.VALIDATION), prepared.split, strict=True))
    if prepared.test is not None:
        splits[records.TEST] = prepared.test
    examples.split_names = artifact_utils.encode_split_names(list(splits))
    for name, sessions in splits.items():
        records.write_split(sessions.as_sessions(), name, artifact_utils.get_split_uri([examples], name))
    _write(examples, "facts.json", _FACTS, prepared.facts)


@tfx.dsl.components.component
def ExportValidator(
    examples: InputArtifact[artifacts.Examples],
    model: InputArtifact[artifacts.Model],
    plan: InputArtifact[artifacts.HyperParameters],
    outcomes: OutputArtifact[artifacts.Examples],
    blessing: OutputArtifact[artifacts.InfraBlessing],
    config: Parameter[str],
) -> None:
    """Runs both exports on the validation slice, and blesses them if they answer and lose nothing.

    The Evaluator cannot run the judged one itself: a read's counters come from all the other examples.
    """
    with with_local_output(Config.model_validate_json(config)) as settings, remote.mirrored(model.uri) as folder:
        validation = _read_part(examples, records.VALIDATION, settings)
        review, ranks = review_of(Candidate(folder), validation, settings, _read(plan, "plan.json", records.PLAN))
    outcomes.split_names = artifact_utils.encode_split_names([records.VALIDATION])
    records.write_outcomes(ranks, artifact_utils.get_split_uri([outcomes], records.VALIDATION))
    _write(blessing, "review.json", _REVIEW, review)
    blessing.set_int_custom_property("blessed", int(not review.objections))


class AtomicPusher(pusher_executor.Executor):
    """Pushes under the next free number, in one rename. The stock executor copies in place, by the clock."""

    def Do(self, input_dict: dict, output_dict: dict, exec_properties: dict[str, Any]) -> None:
        [pushed] = output_dict["pushed_model"]
        if not self.CheckBlessing(input_dict):
            self._MarkNotPushed(pushed)
            return
        config = Config.model_validate_json(exec_properties["custom_config"])
        review = _read(input_dict["infra_blessing"][0], "review.json", _REVIEW)
        with with_local_output(config) as settings, remote.mirrored(input_dict["model"][0].uri) as folder:
            version = release.publish(Candidate(folder), settings, review)
        if version is None:
            self._MarkNotPushed(pushed)
            return
        destination = Run(config.output).serving / str(version)
        self._MarkPushed(pushed, pushed_destination=str(destination), pushed_version=str(version))


@tfx.dsl.components.component
def Reporter(
    examples: InputArtifact[artifacts.Examples],
    anomalies: InputArtifact[artifacts.ExampleAnomalies],
    plan: InputArtifact[artifacts.HyperParameters],
    model: InputArtifact[artifacts.Model],
    model_blessing: InputArtifact[artifacts.ModelBlessing],
    infra_blessing: InputArtifact[artifacts.InfraBlessing],
    pushed_model: InputArtifact[artifacts.PushedModel],
    config: Parameter[str],
) -> None:
    """Measures the pushed model on the test split, and writes metrics.json and report.html."""
    review = _read(infra_blessing, "review.json", _REVIEW)
    facts = _read(examples, "facts.json", _FACTS)
    version = int(pushed_model.get_string_custom_property("pushed_version") or 0) or None
    found = _read(plan, "plan.json", records.PLAN).anomalies + schema_anomalies(anomalies.uri)
    with with_local_output(Config.model_validate_json(config)) as settings, remote.mirrored(model.uri) as folder:
        objections = review.objections
        if not model_utils.is_model_blessed(model_blessing):
            objections = [gate.explain_low_lift(review.validation, settings.gate.min_lift), *objections]
        if version is None and not objections:
            objections = [release.ROLLED_BACK_MEANWHILE]
        test = _read_part(examples, records.TEST, settings) if settings.data.test_events else None
        outcome = Outcome.of(settings, facts, objections, review.validation, version=version, anomalies=found)
        release.conclude(outcome, settings, Candidate(folder), test)


def schema_anomalies(folder: str) -> list[str]:
    """What ExampleValidator has written into this folder, for people."""
    return [
        f"schema, {feature} of the {Path(file).parent.name.removeprefix('Split-')} examples: {anomaly.description}"
        for file in sorted(tf.io.gfile.glob(f"{folder}/Split-*/SchemaDiff.pb"))
        for feature, anomaly in load_anomalies_binary(file).anomaly_info.items()
    ]


def _write(artifact: Any, name: str, kind: pydantic.TypeAdapter, value: Any) -> None:
    tf.io.write_file(f"{artifact.uri}/{name}", kind.dump_json(value))


def _read(artifact: Any, name: str, kind: pydantic.TypeAdapter) -> Any:
    return kind.validate_json(tf.io.read_file(f"{artifact.uri}/{name}").numpy())


def _read_part(examples: artifacts.Examples, split: str, config: Config) -> HasSessions:
    folder = artifact_utils.get_split_uri([examples], split)
    return task_of(config).part_of(records.read_sessions([f"{folder}/*"]))
