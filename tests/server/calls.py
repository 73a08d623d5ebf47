"""What the servers' tests share: serving folders, and calls through TF Serving's stock messages and plain HTTP."""

import json
import shutil
import urllib.error
import urllib.request

import tensorflow as tf
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis import predict_pb2

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def publish(exported, serving, number=1, broken=False):
    """Adds a version in one rename, and returns the serving folder."""
    draft = shutil.copytree(exported, serving / "draft")
    if broken:
        (draft / "saved_model.pb").write_bytes(b"broken")
    draft.rename(serving / str(number))
    return serving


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


def states(server):
    """Each version's state, by its number."""
    statuses = json.loads(http(server, "/v1/models/tfseq")[1])["model_version_status"]
    return {int(status["version"]): status["state"] for status in statuses}


def metric(server, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(http(server, "/monitoring/prometheus/metrics")[1].decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())
