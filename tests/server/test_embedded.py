"""What only the embedded server does."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_service_pb2_grpc

from tfseq import InputError
from tfseq.export.graph_runner import SessionModel
from tfseq.server import batcher
from tfseq.server.embedded import running
from tfseq.server.tf_serving import PROGRAM
from tfseq.server.versions import Versions

from .calls import http, metric, publish, request


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory, start_server):
    return start_server(publish(exported, tmp_path_factory.mktemp("serving")))


@pytest.fixture
def held(monkeypatch):
    """Keeps every batch in the model until it is set."""
    release, run = threading.Event(), SessionModel.run
    monkeypatch.setattr(SessionModel, "run", lambda *arguments: release.wait(60) and run(*arguments))
    yield release
    release.set()


def test_it_has_a_health_page(server):
    assert http(server, "/health")[0] == 200


def test_a_request_that_is_too_large_or_too_deep_is_refused(server, predict):
    repeated = request({"history": ["a" * 2**20]})
    repeated.inputs["history"].tensor_shape.dim[0].size = 5
    for large in (request({"history": ["a" * 2**22]}), repeated):
        assert predict.future(large).code().name == "RESOURCE_EXHAUSTED"
    for body, status in ((b" " * (2**22 + 1), 413), (b"[" * 100_000, 400)):
        code, reply = http(server, "/v1/models/tfseq:predict", body)
        assert code == status
        assert list(json.loads(reply)) == ["error"]


def test_answers_are_counted_by_their_status(server, predict):
    def counts():
        labels = {"signature": "serving_default", "version": "1"}
        statuses = ("ok", "unknown_history", "empty_history")
        return np.array([metric(server, "tfseq_answers_total", status=status, **labels) for status in statuses])

    before = counts()
    predict(request({"history": ["maps-3", "?", "??"]}, wanted=["items"]))
    http(server, "/v1/models/tfseq:predict", {"instances": ["?"]})
    assert (counts() - before).tolist() == [1, 3, 0]


def test_a_slow_request_does_not_hold_up_the_next(predict, monkeypatch):
    entered, release, run = threading.Event(), threading.Event(), SessionModel.run

    def slowly(model, signature, inputs):
        if inputs["history"] == [b"slow"]:
            entered.set()
            release.wait(60)
        return run(model, signature, inputs)

    monkeypatch.setattr(SessionModel, "run", slowly)
    slow = predict.future(request({"history": ["slow"]}))
    assert entered.wait(60)
    predict(request())
    assert not slow.done()
    release.set()
    assert slow.code().name == "OK"


def test_waiting_requests_go_in_few_batches_and_a_full_queue_refuses(server, predict, best, held, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_QUEUED_ROWS", 40)
    batches = metric(server, "tfseq_batch_rows_count")
    calls = []
    while metric(server, "tfseq_queued_rows") < 40:
        inputs = {"history": ["maps-3"], "exclude": [""], "candidates": [""], "k": [1 + len(calls) % 5]}
        calls.append(predict.future(request(inputs, signature_name="recommend")))
        time.sleep(0.01)
    with pytest.raises(grpc.RpcError) as caught:
        predict(request())
    assert caught.value.code().name == "UNAVAILABLE"
    assert http(server, "/v1/models/tfseq:predict", {"inputs": [""]})[0] == 503
    calls[20].cancel()
    held.set()
    for number, call in enumerate(calls[:40]):
        if number != 20:
            assert tf.make_ndarray(call.result().outputs["items"]).astype(str).tolist() == [best[: 1 + number % 5]]
    assert metric(server, "tfseq_batch_rows_count") - batches < 20


def test_a_broken_version_is_tried_again_when_its_files_change(exported, tmp_path):
    versions = Versions(publish(exported, tmp_path, broken=True))
    versions.update()
    assert versions.live is None
    assert list(versions.failures) == [1]
    shutil.copy(exported / "saved_model.pb", tmp_path / "1")
    versions.update()
    assert versions.live.number == 1
    assert versions.failures == {}


def test_a_folder_without_a_sound_version_is_refused(tmp_path, start_server):
    (tmp_path / "1").mkdir()
    with pytest.raises(InputError, match="no version can be served"):
        start_server(tmp_path)


def test_a_port_that_another_server_has_is_refused(server, exported, tmp_path):
    async def serve():
        async with running(publish(exported, tmp_path), port=int(server.grpc_address.partition(":")[2])):
            pass

    with pytest.raises(InputError, match="cannot listen"):
        asyncio.run(serve())


def test_the_command_serves_on_loopback_alone_and_finishes_its_calls_on_sigterm(exported, tmp_path, monkeypatch):
    # Being installed is not enough for TF Serving to be started.
    (tmp_path / PROGRAM).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    words = [sys.executable, "-m", "tfseq", "serve", publish(exported, tmp_path), "--name", "shop"]
    with subprocess.Popen([*words, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "gRPC on" in line).split()[-1]
            assert address.startswith("127.0.0.1:")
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
