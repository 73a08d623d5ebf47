"""The embedded server, through TF Serving's stock stubs and plain HTTP."""

import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from tfseq import Client, InputError, Recommender
from tfseq.export.session import SessionModel
from tfseq.server import batcher

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def serving_folder(exported, folder):
    return shutil.copytree(exported, folder / "1").parent


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory, start_server):
    return start_server(serving_folder(exported, tmp_path_factory.mktemp("serving")))


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server.grpc_address) as channel:
        yield channel


@pytest.fixture(scope="module")
def predict(channel):
    return prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict


@pytest.fixture(scope="module")
def best(exported):
    return Recommender.load(exported).recommend(["maps-3"]).items


def request(inputs=None, wanted=(), **spec):
    tensors = {name: tf.make_tensor_proto(rows) for name, rows in (inputs or {"history": ["maps-3"]}).items()}
    return predict_pb2.PredictRequest(model_spec={"name": "tfseq", **spec}, inputs=tensors, output_filter=wanted)


def http(server, path, body=None):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with DIRECT.open(server.rest_address + path, data) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def metric(server, name):
    families = text_string_to_metric_families(http(server, "/monitoring/prometheus/metrics")[1].decode())
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def held(monkeypatch):
    """Keeps every batch in the model until it is set."""
    release, run = threading.Event(), SessionModel.run
    monkeypatch.setattr(SessionModel, "run", lambda *arguments: release.wait(60) and run(*arguments))
    yield release
    release.set()


def test_predict_names_what_answered(predict, best):
    response = predict(request(wanted=["items"], version={"value": 1}))
    assert (response.model_spec.version.value, response.model_spec.signature_name) == (1, "serving_default")
    assert list(response.outputs) == ["items"]
    assert tf.make_ndarray(response.outputs["items"]).astype(str).tolist() == [best]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"name": "other"}, "NOT_FOUND"),
        ({"version": {"value": 2}}, "NOT_FOUND"),
        ({"signature_name": "other"}, "FAILED_PRECONDITION"),
        ({"name": ""}, "INVALID_ARGUMENT"),
        ({"version_label": "stable"}, "INVALID_ARGUMENT"),
        ({"signature_name": "recommend"}, "INVALID_ARGUMENT"),
        ({"inputs": {"history": [""], "extra": [""]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"history": [1]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"history": "a"}}, "INVALID_ARGUMENT"),
        ({"inputs": {"history": [["a", "b"]]}}, "INVALID_ARGUMENT"),
        ({"inputs": {"history": [""] * 257}}, "INVALID_ARGUMENT"),
        (
            {
                "inputs": {"history": [""], "exclude": [""], "candidates": [""], "k": [1, 2]},
                "signature_name": "recommend",
            },
            "INVALID_ARGUMENT",
        ),
        ({"wanted": ["other"]}, "INVALID_ARGUMENT"),
        ({"inputs": {"history": ["a" * 2**22]}}, "RESOURCE_EXHAUSTED"),
    ],
)
def test_errors_have_tf_servings_codes(predict, arguments, code):
    with pytest.raises(grpc.RpcError) as caught:
        predict(request(**arguments))
    assert caught.value.code().name == code


def test_status_metadata_and_health(channel):
    asked = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "tfseq"})
    [status] = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(asked).model_version_status
    assert (status.version, status.state) == (1, status.AVAILABLE)
    asked = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": "tfseq"}, metadata_field=["signature_def"]
    )
    metadata = prediction_service_pb2_grpc.PredictionServiceStub(channel).GetModelMetadata(asked).metadata
    assert metadata["signature_def"].Unpack(signatures := get_model_metadata_pb2.SignatureDefMap())
    assert list(signatures.signature_def["serving_default"].inputs) == ["history"]
    for service in ("", "PredictionService"):
        checked = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
        assert checked.status == checked.SERVING


def test_rest_takes_rows_and_columns(server, best):
    packed = {"b64": base64.b64encode(b"maps-3").decode()}
    for rows in (["maps-3"], [{"history": "maps-3"}], [packed]):
        reply = json.loads(http(server, "/v1/models/tfseq:predict", {"instances": rows})[1])
        assert [(row["items"], row["status"]) for row in reply["predictions"]] == [(best, "ok")]
    inputs = {"history": ["maps-3"], "exclude": [best[0]], "candidates": [""], "k": [2]}
    reply = http(server, "/v1/models/tfseq/versions/1:predict", {"signature_name": "recommend", "inputs": inputs})
    assert json.loads(reply[1])["outputs"]["items"] == [best[1:3]]
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert json.loads(http(server, "/v1/models/tfseq")[1]) == {"model_version_status": [status]}
    signatures = json.loads(http(server, "/v1/models/tfseq/metadata")[1])["metadata"]["signature_def"]["signature_def"]
    assert signatures["recommend"]["inputs"]["k"]["dtype"] == "DT_INT32"
    assert http(server, "/health")[0] == 200


@pytest.mark.parametrize(
    ("model", "body", "status"),
    [
        ("other", {"instances": [""]}, 404),
        ("tfseq/versions/9", {"instances": [""]}, 404),
        ("tfseq/labels/stable", {"instances": [""]}, 400),
        ("tfseq", {"instances": [""], "signature_name": "other"}, 400),
        ("tfseq", {"instances": [""], "inputs": [""]}, 400),
        ("tfseq", {"instances": [["a", "b"]]}, 400),
        ("tfseq", {"instances": [{"history": ""}, {}]}, 400),
        ("tfseq", {"instances": []}, 400),
        ("tfseq", {"instances": ["\ud800"]}, 400),
        ("tfseq", [], 400),
        pytest.param("tfseq", b"[" * 100_000, 400, id="nested"),
        pytest.param("tfseq", b" " * (2**22 + 1), 413, id="large"),
    ],
)
def test_rest_errors(server, model, body, status):
    code, reply = http(server, f"/v1/models/{model}:predict", body)
    assert (code, list(json.loads(reply))) == (status, ["error"])


def test_waiting_requests_go_in_few_batches_and_a_full_queue_refuses(server, predict, best, held, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_QUEUED_ROWS", 40)
    batches, calls = metric(server, "tfseq_batch_rows_count"), []
    while metric(server, "tfseq_queued_rows") < 40:
        inputs = {"history": ["maps-3"], "exclude": [""], "candidates": [""], "k": [1 + len(calls) % 5]}
        calls.append(predict.future(request(inputs, signature_name="recommend")))
        time.sleep(0.01)
    with pytest.raises(grpc.RpcError) as caught:
        predict(request())
    assert (caught.value.code().name, http(server, "/v1/models/tfseq:predict", {"inputs": [""]})[0]) == (
        "UNAVAILABLE",
        503,
    )
    calls[20].cancel()
    held.set()
    for number, call in enumerate(calls[:40]):
        if number != 20:
            assert tf.make_ndarray(call.result().outputs["items"]).astype(str).tolist() == [best[: 1 + number % 5]]
    assert metric(server, "tfseq_batch_rows_count") - batches < 20


def test_it_swaps_under_load_passes_over_a_broken_version_and_follows_a_rollback(exported, tmp_path, start_server):
    serving = serving_folder(exported, tmp_path / "serving")
    server, seen, done = start_server(serving), [], threading.Event()

    def load():
        with Client(server.grpc_address, retries=0, timeout=60) as client:
            while not done.wait(0.005):
                seen.append(client.recommend(["maps-3"]).version)

    def publish(number, broken=False):
        draft = shutil.copytree(exported, tmp_path / "draft")
        if broken:
            (draft / "saved_model.pb").write_bytes(b"broken")
        draft.rename(serving / str(number))

    with ThreadPoolExecutor() as pool:
        loader = pool.submit(load)
        try:
            publish(2)
            eventually(lambda: seen[-1:] == [2])
            publish(3, broken=True)
            eventually(lambda: metric(server, "tfseq_broken_versions") == 1)
            statuses = json.loads(http(server, "/v1/models/tfseq")[1])["model_version_status"]
            assert [(status["version"], status["state"]) for status in statuses] == [("3", "END"), ("2", "AVAILABLE")]
            shutil.rmtree(serving / "2")
            eventually(lambda: seen[-1] == 1)
            shutil.copy(exported / "saved_model.pb", serving / "3")
            eventually(lambda: seen[-1] == 3)
        finally:
            done.set()
        loader.result()


def test_a_folder_without_a_sound_version_is_refused(tmp_path, start_server):
    (tmp_path / "1").mkdir()
    with pytest.raises(InputError, match="no version can be served"):
        start_server(tmp_path)


def test_the_command_serves_on_loopback_alone_and_finishes_its_calls_on_sigterm(exported, tmp_path):
    words = [sys.executable, "-m", "tfseq", "serve", serving_folder(exported, tmp_path), "--embedded", "--name", "shop"]
    with subprocess.Popen([*words, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "gRPC on" in line).split()[-1]
            assert address.startswith("127.0.0.1:")
            second = subprocess.run(
                [*words, "--port", address.partition(":")[2]], capture_output=True, text=True, timeout=120
            )
            assert (second.returncode, "cannot listen" in second.stderr) == (2, True)
            with grpc.insecure_channel(address) as channel:
                predict = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict
                slow = request({"history": ["skis-1\t" * 2000 + "maps-3"] * 250}, name="shop")
                calls = [predict.future(slow) for _ in range(6)]
                # Requests arrive in order, so all are in once a later one has been refused.
                assert predict.future(request()).code().name == "NOT_FOUND"
                calls[0].result()
                process.send_signal(signal.SIGTERM)
                assert [len(call.result().outputs["status"].string_val) for call in calls] == [250] * 6
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_tf_serving_is_started_with_our_configs_if_it_is_on_path(exported, tmp_path, spawn, monkeypatch):
    (program := tmp_path / "tensorflow_model_server").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    serving = serving_folder(exported, tmp_path / "run/serving")
    lines = spawn("serve", serving.parent, "--port", 9000).stdout.splitlines()
    flags = dict(line.split("=") for line in lines[1:])
    assert (flags["--model_base_path"], flags["--port"], flags["--rest_api_port"]) == (str(serving), "9000", "0")
    assert all(Path(value).is_file() for name, value in flags.items() if name.endswith("_file"))
