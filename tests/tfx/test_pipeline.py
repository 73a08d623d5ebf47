"""Real TFX, through the command line."""

import json
import shutil

import pytest
import tensorflow as tf

from tfseq import Recommender
from tfseq.config import load_config
from tfseq.export.versions import read_manifest
from tfseq.workflows.prepare import prepare
from tfseq.workflows.train import train

SECOND_RUN = ["gate.min_lift=0.9", "data.test_events=null", "data.events=days"]
COMPONENTS = {
    *("ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "Transform"),
    *("Trainer", "Evaluator", "ExportValidator", "Pusher", "Reporter"),
}


@pytest.fixture(scope="module")
def piped(tmp_path_factory, write_project, command):
    config = write_project(tmp_path_factory.mktemp("pipeline"))
    result = command("pipeline", config)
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


def test_evaluator_measured_the_judged_model_click_by_click(piped):
    from tensorflow_model_analysis.proto import metrics_for_slice_pb2

    _, run, metrics, _ = piped
    [record] = tf.data.TFRecordDataset(list(map(str, run.glob("pipeline/Evaluator/evaluation/*/metrics*"))))
    measured = {
        entry.key.output_name: entry.value.double_value.value
        for entry in metrics_for_slice_pb2.MetricsForSlice.FromString(record.numpy()).metric_keys_and_values
    }
    ours, popularity = (metrics["validation"]["figures"][name] for name in ("model", "popularity"))
    expected = {name: ours[name] for name in ("recall", "mrr", "ndcg")} | {"lift": ours["mrr"] - popularity["mrr"]}
    assert measured == pytest.approx(expected, abs=1e-6)


def test_train_gives_the_same_model_without_tfx(piped):
    config_file, run, metrics, _ = piped
    config = load_config(config_file, ["output=direct"])
    outcome = train(config, prepare(config))
    assert outcome.test.figures == metrics["test"]["figures"]
    assert outcome.validation.figures == metrics["validation"]["figures"]
    assert read_manifest(config.output / "serving/1")["data_digest"] == read_manifest(run / "serving/1")["data_digest"]


def test_a_second_run_goes_on_from_the_live_model_and_evaluators_refusal_stops_its_push(piped, command):
    config, run, _, _ = piped
    assert "Nothing to do" in command("pipeline", config).stdout
    (days := config.parent / "days").mkdir()
    for name in ("clicks.csv", "test.parquet"):
        shutil.copy(config.parent / name, days)
    result = command("pipeline", config, *(f"--set={each}" for each in SECOND_RUN))
    assert "Continuing from version 1" in result.stderr
    assert (result.returncode, "gate.min_lift" in result.stderr) == (3, True)
    assert list(run.glob("pipeline/Evaluator/blessing/*/NOT_BLESSED"))
    assert [version.name for version in (run / "serving").iterdir()] == ["1"]
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["version"], "live" in metrics["validation"]["figures"]) == (None, True)


def test_an_output_path_that_tfx_would_misread_is_refused(piped, command):
    result = command("pipeline", piped[0], "--set", "output=run[2]")
    assert (result.returncode, "pattern" in result.stderr) == (2, True)
