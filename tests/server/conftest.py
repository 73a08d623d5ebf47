import contextlib

import grpc
import pytest
from tensorflow_serving.apis import prediction_service_pb2_grpc

from tfseq import Recommender

from .tf_serving_process import needs_tf_serving, tf_serving


@pytest.fixture(autouse=True)
def quick_polling(monkeypatch):
    monkeypatch.setattr("tfseq.server.versions._POLL_SECONDS", 0.1)


@pytest.fixture(scope="module", params=["embedded", pytest.param("TF Serving", marks=needs_tf_serving)])
def start_either(request, start_server):
    """As `start_server`, once for each kind of server."""
    with contextlib.ExitStack() as stack:
        yield start_server if request.param == "embedded" else lambda serving: stack.enter_context(tf_serving(serving))


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server.grpc_address) as channel:
        yield channel


@pytest.fixture(scope="module")
def predict(channel):
    return prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict


@pytest.fixture(scope="session")
def best(exported):
    return Recommender.load(exported).recommend(["maps-3"]).items
