"""What a caller can tell of a server. Each test runs on the embedded server, and on TF Serving if it is on PATH."""

import base64
import contextlib
import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

from tfseq import Client, ServingError

from .calls import http, publish, request, states
from .tf_serving_process import eventually

MANUAL = Path(__file__).parents[2] / "docs/serving.md"


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory, start_either):
    return start_either(publish(exported, tmp_path_factory.mktemp("serving")))


def answering(server, **pin):
    """The version that answers a call with this `version` or `label`, or else the error's code."""
    with Client(server.grpc_address, retries=0, timeout=60, **pin) as client:
        try:
            return client.recommend(["maps-3"]).version
        except ServingError as error:
            return error.code


@contextlib.contextmanager
def never_failing(server, **pin):
    """Keeps calling during the block. Gives the list of what has answered."""
    seen, done = [], threading.Event()

    def keep_calling():
        while not done.wait(0.02):
            seen.append(answering(server, **pin))

    with ThreadPoolExecutor() as pool:
        caller = pool.submit(keep_calling)
        try:
            yield seen
        finally:
            done.set()
        caller.result()
    assert {type(version) for version in seen} == {int}, seen


def test_predict_names_what_answered(predict, best):
    response = predict(request(wanted=["items"], version={"value": 1}))
    assert response.model_spec.version.value == 1
    assert response.model_spec.signature_name == "serving_default"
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
        ({"inputs": {"": ["maps-3"]}}, "INVALID_ARGUMENT"),
    ],
)
def test_errors_have_tf_servings_codes(predict, arguments, code):
    with pytest.raises(grpc.RpcError) as caught:
        predict(request(**arguments))
    assert caught.value.code().name == code


def test_status_metadata_and_health(channel):
    asked = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "tfseq"})
    [status] = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(asked).model_version_status
    assert status.version == 1
    assert status.state == status.AVAILABLE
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
        ("tfseq", {"instances": [{"b64": "!"}]}, 400),
        ("tfseq/other", {"instances": [""]}, 400),
    ],
)
def test_rest_errors(server, model, body, status):
    code, reply = http(server, f"/v1/models/{model}:predict", body)
    assert code == status
    assert list(json.loads(reply)) == ["error"]


def test_a_tensors_last_value_stands_for_the_rest(predict, best):
    short = request({"history": ["", "maps-3"]})
    short.inputs["history"].tensor_shape.dim[0].size = 3
    assert tf.make_ndarray(predict(short).outputs["items"]).astype(str).tolist()[1:] == [best, best]


def test_rest_prints_a_score_that_gives_the_float32_back_and_one_number_for_padding(server, predict):
    inputs = {"history": ["maps-3"], "exclude": [""], "candidates": ["skis-4"], "k": [2]}
    reply = http(server, "/v1/models/tfseq:predict", {"signature_name": "recommend", "inputs": inputs})
    [[score, padding]] = json.loads(reply[1])["outputs"]["scores"]
    exact = predict(request(inputs, signature_name="recommend")).outputs["scores"].float_val[0]
    assert tf.constant(score).numpy() == exact
    assert padding == -3.40282347e38


def test_the_manual_has_a_rest_call_for_each_signature(server, rare_exported, tmp_path, start_either):
    examples = re.findall(r"curl (\S+) -d '(.*?)'", MANUAL.read_text(), re.DOTALL)
    for model in (server, start_either(publish(rare_exported, tmp_path))):
        metadata = json.loads(http(model, "/v1/models/tfseq/metadata")[1])["metadata"]
        signatures = {name for name in metadata["signature_def"]["signature_def"] if not name.startswith("__")}
        answered = set()
        for url, body in examples:
            if (name := json.loads(body).get("signature_name", "serving_default")) in signatures:
                code, reply = http(model, url.removeprefix("127.0.0.1:8501"), body.encode())
                assert code == 200, reply
                assert b"bad_input" not in reply, reply
                answered.add(name)
        assert answered == signatures


def test_it_swaps_under_load_passes_over_a_broken_version_and_follows_a_removal(exported, tmp_path, start_either):
    server = start_either(publish(exported, tmp_path))
    with never_failing(server) as seen:
        publish(exported, tmp_path, 2)
        eventually(lambda: seen[-1:] == [2])
        assert answering(server, version=1) == 1
        publish(exported, tmp_path, 3, broken=True)
        eventually(lambda: states(server) == {1: "END", 2: "AVAILABLE", 3: "END"})
        assert answering(server) == 2
        assert answering(server, version=1) == "NOT_FOUND"
        shutil.rmtree(tmp_path / "2")
        eventually(lambda: seen[-1] == 1)


def test_it_starts_although_the_newest_version_is_broken(exported, tmp_path, start_either):
    publish(exported, tmp_path, 2, broken=True)
    assert answering(start_either(publish(exported, tmp_path))) == 1


def test_labels_follow_the_command_without_a_failure_and_outlive_pruning(exported, tmp_path, start_either, command):
    def label(*words):
        assert command("label", tmp_path, *words).returncode == 0

    def labelled():
        return answering(server, label="stable"), answering(server, label="canary")

    publish(exported, tmp_path)
    label("stable")
    server = start_either(tmp_path / "labelled")
    with never_failing(server, label="stable"), never_failing(server, label="canary"):
        publish(exported, tmp_path, 2)
        shutil.rmtree(tmp_path / "1")
        label("canary")
        eventually(lambda: labelled() == (1, 2))
        label("stable")
        eventually(lambda: labelled() == (2, 2))
        publish(exported, tmp_path, 3, broken=True)
        label("canary")
        eventually(lambda: states(server) == {1: "END", 2: "AVAILABLE", 3: "END"})
        assert labelled() == (2, 2)
