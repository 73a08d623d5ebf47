"""Real TFX, through the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tfseq import Recommender
from tfseq.export.versions import read_manifest

BEAM_RUNNER = Path(__file__).parents[2] / "pipelines/beam_runner.py"
COMPONENTS = {
    *("ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "Transform"),
    *("Trainer", "Evaluator", "ExportValidator", "Pusher", "Reporter"),
}


@pytest.fixture(scope="module")
def piped(tmp_path_factory, write_project, spawn):
    config = write_project(tmp_path_factory.mktemp("pipeline"))
    result = spawn("pipeline", config)
    assert result.returncode == 0, result.stderr
    run = config.parent / "run"
    return config, run, json.loads((run / "metrics.json").read_text()), result


def ids_of(model):
    return Recommender.load(model).ranker.ids.numpy().tolist()


def test_every_component_ran_and_is_in_the_metadata_store(piped):
    from ml_metadata import metadata_store, proto

    _, run, metrics, result = piped
    connection = proto.ConnectionConfig(sqlite={"filename_uri": str(run / "pipeline/metadata.sqlite")})
    store = metadata_store.MetadataStore(connection)
    assert {context.name.removeprefix("tfseq.") for context in store.get_contexts_by_type("node")} == COMPONENTS
    assert {execution.last_known_state for execution in store.get_executions()} == {proto.Execution.COMPLETE}
    assert metrics["anomalies"] == []
    assert set(metrics["seconds"]) == COMPONENTS
    assert len((result.stdout + result.stderr).splitlines()) < 35


def test_the_models_use_transforms_vocabularies_and_only_the_pushed_one_knows_the_newest_item(piped):
    _, run, metrics, _ = piped
    for name, model in [("train_items", run / "models/1/judged"), ("all_items", run / "serving/1")]:
        file = min(run.glob(f"pipeline/Transform/transform_graph/*/transform_fn/assets/{name}*"))
        assert ids_of(model) == list(tf.data.TFRecordDataset(str(file), "GZIP").as_numpy_iterator())
    assert set(ids_of(run / "serving/1")) - set(ids_of(run / "models/1/judged")) == {b"newest"}
    assert {b"007", b"7", b"NA", "=a b\nø".encode()} <= set(ids_of(run / "serving/1"))
    assert metrics["validation"]["unseen_targets"] > 0


def plain_ranks(run):
    """Of each validation click, from asking the judged export as a caller would. A tie counts against the click."""
    from tfseq.tfx.examples import read_sessions

    sessions = read_sessions([f"{run}/pipeline/ExampleGen/examples/*/Split-eval/*"])
    cases = [
        (clicks[:place], clicks[place])
        for clicks, context in zip(sessions.to_lists().to_pylist(), sessions.context, strict=True)
        for place in range(context, len(clicks))
    ]
    answers = Recommender.load(run / "models/1/judged").recommend_many([history for history, _ in cases], k=21)
    ranks = np.full(len(cases), np.inf)
    for row, ((_, target), answer) in enumerate(zip(cases, answers, strict=True)):
        if target in answer.items:
            ranks[row] = np.sum(np.array(answer.scores) >= answer.scores[answer.items.index(target)])
    return ranks


def test_evaluator_measured_the_judged_model_click_by_click(piped):
    from tensorflow_model_analysis.proto import metrics_for_slice_pb2

    _, run, metrics, _ = piped
    [record] = tf.data.TFRecordDataset(list(map(str, run.glob("pipeline/Evaluator/evaluation/*/metrics*"))))
    measured = {
        entry.key.output_name: entry.value.double_value.value
        for entry in metrics_for_slice_pb2.MetricsForSlice.FromString(record.numpy()).metric_keys_and_values
    }
    ranks = plain_ranks(run)
    is_hit = ranks <= 20
    mrr = np.mean(is_hit / ranks)
    lift = mrr - metrics["validation"]["figures"]["popularity"]["mrr"]
    expected = {"recall": is_hit.mean(), "mrr": mrr, "ndcg": np.mean(is_hit / np.log2(1 + ranks)), "lift": lift}
    assert measured == pytest.approx(expected, abs=1e-6)


def test_example_validator_finds_a_feature_that_the_validation_slice_has_lost(piped, tmp_path):
    from tensorflow_data_validation import load_stats_binary
    from tfx.components.example_validator.executor import Executor
    from tfx.types import standard_artifacts

    from tfseq.tfx.components import schema_anomalies

    pipeline = piped[1] / "pipeline"
    statistics = standard_artifacts.ExampleStatistics()
    statistics.uri = str(shutil.copytree(next(pipeline.glob("StatisticsGen/statistics/*")), tmp_path / "statistics"))
    statistics.split_names = '["train", "eval"]'
    file = tmp_path / "statistics/Split-eval/FeatureStats.pb"
    counted = load_stats_binary(str(file))
    features = counted.datasets[0].features
    features.remove(next(feature for feature in features if feature.path.step == ["times"]))
    file.write_bytes(counted.SerializeToString())
    schema = standard_artifacts.Schema()
    schema.uri = str(next(pipeline.glob("SchemaGen/schema/*")))
    anomalies = standard_artifacts.ExampleAnomalies()
    anomalies.uri = str(tmp_path / "anomalies")

    Executor().Do({"statistics": [statistics], "schema": [schema]}, {"anomalies": [anomalies]}, {})
    [found] = schema_anomalies(anomalies.uri)
    assert found.startswith("schema, times of the eval examples: ")


def test_train_gives_the_same_model_without_tfx(piped, project):
    _, run, metrics, _ = piped
    direct = json.loads((project.parent / "run/metrics.json").read_text())
    assert [direct[part] for part in ("test", "validation", "samples")] == [
        metrics[part] for part in ("test", "validation", "samples")
    ]
    assert len({read_manifest(each / "serving/1")["data_digest"] for each in (run, project.parent / "run")}) == 1


@pytest.mark.slow
def test_a_second_run_on_beam_goes_on_from_the_live_model_and_evaluators_refusal_stops_its_push(piped, command):
    config, run, _, _ = piped
    assert "Nothing to do" in command("pipeline", config).stdout
    (days := config.parent / "days").mkdir()
    for name in ("clicks.csv", "test.parquet"):
        shutil.copy(config.parent / name, days)
    text = config.read_text().replace("clicks.csv, test_events: test.parquet", "days") + "gate: {min_lift: 0.9}"
    (second := config.with_name("second.yaml")).write_text(text)
    result = subprocess.run([sys.executable, BEAM_RUNNER, second], capture_output=True, text=True, check=False)
    [manifest] = run.glob("pipeline/Trainer/model/??/Format-Serving")
    assert read_manifest(manifest)["learnt"]["is_warm"]
    assert (result.returncode, "gate.min_lift" in result.stderr) == (3, True)
    assert list(run.glob("pipeline/Evaluator/blessing/*/NOT_BLESSED"))
    assert [version.name for version in (run / "serving").iterdir()] == ["1"]
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["version"], "live" in metrics["validation"]["figures"]) == (None, True)


def test_an_output_path_that_tfx_would_misread_is_refused(piped, command):
    result = command("pipeline", piped[0], "--set", "output=run[2]")
    assert (result.returncode, "pattern" in result.stderr) == (2, True)
