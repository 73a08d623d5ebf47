"""The components that stock TFX has no right version of."""

from pathlib import Path
from typing import Any

import pydantic
from tensorflow_data_validation.utils.anomalies_util import load_anomalies_binary
from tfx import v1 as tfx
from tfx.components.pusher import executor as pusher_executor
from tfx.components.util import model_utils
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import artifact_utils
from tfx.types import standard_artifacts as artifacts

from tfseq.config import Config
from tfseq.data.sessions import Sessions
from tfseq.evaluation import gate
from tfseq.tfx import examples as records
from tfseq.workflows import release
from tfseq.workflows.layout import Candidate, Run
from tfseq.workflows.outcome import Outcome
from tfseq.workflows.prepare import DataFacts, prepare
from tfseq.workflows.screen import screen

_FACTS = pydantic.TypeAdapter(DataFacts)
_REVIEW = pydantic.TypeAdapter(release.Review)


@tfx.dsl.components.component
def ExampleGen(
    examples: OutputArtifact[artifacts.Examples],
    plan: OutputArtifact[artifacts.HyperParameters],
    config: Parameter[str],
) -> None:
    """One example a session, split by time. The stock one splits by hash, which leaks the future.

    It ends the run if there is nothing new, or if the new events are suspect.
    """
    prepared = prepare(settings := Config.model_validate_json(config))
    screen(settings, prepared)
    Path(plan.uri, "plan.json").write_bytes(records.PLAN.dump_json(prepared.plan))
    splits = dict(zip((records.TRAIN, records.VALIDATION), prepared.split, strict=True))
    if prepared.test is not None:
        splits[records.TEST] = prepared.test
    examples.split_names = artifact_utils.encode_split_names(list(splits))
    for name, sessions in splits.items():
        records.write_split(sessions, name, Path(artifact_utils.get_split_uri([examples], name)))
    Path(examples.uri, "facts.json").write_bytes(_FACTS.dump_json(prepared.facts))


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
    settings = Config.model_validate_json(config)
    validation = _sessions(examples, records.VALIDATION, settings)
    planned = records.PLAN.validate_json(Path(plan.uri, "plan.json").read_bytes())
    review, ranks = release.review(Candidate(Path(model.uri)), validation, settings, planned)
    outcomes.split_names = artifact_utils.encode_split_names([records.VALIDATION])
    records.write_outcomes(ranks, Path(artifact_utils.get_split_uri([outcomes], records.VALIDATION)))
    Path(blessing.uri, "review.json").write_bytes(_REVIEW.dump_json(review))
    blessing.set_int_custom_property("blessed", int(not review.objections))


class AtomicPusher(pusher_executor.Executor):
    """Pushes under the next free number, in one rename. The stock executor copies in place, by the clock."""

    def Do(self, input_dict: dict, output_dict: dict, exec_properties: dict[str, Any]) -> None:
        [pushed] = output_dict["pushed_model"]
        if not self.CheckBlessing(input_dict):
            self._MarkNotPushed(pushed)
            return
        config = Config.model_validate_json(exec_properties["custom_config"])
        candidate = Candidate(Path(self.GetModelPath(input_dict)).parent)
        version = str(release.publish(candidate, config, _review(input_dict["infra_blessing"][0])))
        self._MarkPushed(pushed, pushed_destination=str(Run(config.output).serving / version), pushed_version=version)


@tfx.dsl.components.component
def Reporter(
    examples: InputArtifact[artifacts.Examples],
    anomalies: InputArtifact[artifacts.ExampleAnomalies],
    model: InputArtifact[artifacts.Model],
    model_blessing: InputArtifact[artifacts.ModelBlessing],
    infra_blessing: InputArtifact[artifacts.InfraBlessing],
    pushed_model: InputArtifact[artifacts.PushedModel],
    config: Parameter[str],
) -> None:
    """Measures the pushed model on the test split, and writes metrics.json and report.html."""
    settings = Config.model_validate_json(config)
    review = _review(infra_blessing)
    objections = review.objections
    if not model_utils.is_model_blessed(model_blessing):
        objections = [gate.explain_low_lift(review.validation, settings.gate.min_lift), *objections]
    version = int(pushed_model.get_string_custom_property("pushed_version") or 0) or None
    test = _sessions(examples, records.TEST, settings) if settings.data.test_events else None
    run = Run(settings.output)
    Outcome.of(
        settings,
        _FACTS.validate_json(Path(examples.uri, "facts.json").read_bytes()),
        objections,
        review.validation,
        version=version,
        test=release.measure_served(run, version, test),
        anomalies=[
            f"{file.parent.name.removeprefix('Split-')}, {feature}: {anomaly.description}"
            for file in sorted(Path(anomalies.uri).glob("Split-*/SchemaDiff.pb"))
            for feature, anomaly in load_anomalies_binary(str(file)).anomaly_info.items()
        ],
        training=Candidate(Path(model.uri)).history(),
    ).write(run)


def _review(blessing: artifacts.InfraBlessing) -> release.Review:
    return _REVIEW.validate_json(Path(blessing.uri, "review.json").read_bytes())


def _sessions(examples: artifacts.Examples, split: str, config: Config) -> Sessions:
    folder = Path(artifact_utils.get_split_uri([examples], split))
    return records.read_sessions([str(path) for path in folder.iterdir()], config)
