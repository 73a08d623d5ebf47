"""The files in serving/."""

from pathlib import Path

import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config import model_server_config_pb2

from tfseq.export.labels import MOUNT, model_config
from tfseq.server import batcher
from tfseq.server.tf_serving import flags

SERVING = Path(__file__).parents[2] / "serving"
CONFIGS = Path("/config")


def parsed(file, messages):
    """TF Serving's Python package lacks these two configs' protos, so their fields are spelt out from its source."""
    pool, described = (
        descriptor_pool.DescriptorPool(),
        descriptor_pb2.FileDescriptorProto(name="config", syntax="proto3"),
    )
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    described.dependency.append(wrappers_pb2.DESCRIPTOR.name)
    for name, fields in messages.items():
        described.message_type.add(
            name=name,
            field=[{"name": key, "number": number, **kind} for number, (key, kind) in enumerate(fields.items(), 1)],
        )
    pool.Add(described)
    return text_format.Parse(
        (SERVING / file).read_text(), message_factory.GetMessageClass(pool.FindMessageTypeByName(name))()
    )


def test_tf_servings_own_proto_reads_the_model_config():
    text = (SERVING / "models.config").read_text()
    assert text == model_config("tfseq", MOUNT, {})
    [model] = text_format.Parse(text, model_server_config_pb2.ModelServerConfig()).model_config_list.config
    assert model.name == "tfseq"
    assert model.base_path == "/models/tfseq"


def test_batching_has_the_embedded_servers_limits():
    names = ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads")
    config = parsed(
        "batching.config", {"Batching": {name: {"type_name": "google.protobuf.Int64Value"} for name in names}}
    )
    rows, batches = config.max_batch_size.value, config.max_enqueued_batches.value
    assert rows == batcher.MAX_BATCH_ROWS
    assert rows * batches == batcher.MAX_QUEUED_ROWS


def test_compose_and_kubernetes_start_the_server_as_the_command_does_on_files_that_exist():
    deployment, *_ = yaml.safe_load_all((SERVING / "kubernetes.yaml").read_text())
    pod, compose = (
        deployment["spec"]["template"],
        yaml.safe_load((SERVING / "compose.yaml").read_text())["services"]["tfseq"],
    )
    [container] = pod["spec"]["containers"]
    [models] = container["env"]
    assert container["args"] == flags(f"$({models['name']})", CONFIGS, 8500, 8501)
    assert compose["command"] == flags(f"${{{models['name']}:-{models['value']}}}", CONFIGS, 8500, 8501)
    [mapped] = yaml.safe_load((SERVING / "kustomization.yaml").read_text())["configMapGenerator"]
    files = {Path(word).name for word in flags(models["value"], CONFIGS, 8500, 8501) if "_file=" in word}
    assert files == set(mapped["files"]) == {file.name for file in SERVING.glob("*.config")}
    prometheus = {"enable": {"type": "TYPE_BOOL"}, "path": {"type": "TYPE_STRING"}}
    config = parsed(
        "monitoring.config",
        {"Prometheus": prometheus, "Monitoring": {"prometheus_config": {"type_name": "Prometheus"}}},
    )
    assert config.prometheus_config.enable
    assert config.prometheus_config.path == pod["metadata"]["annotations"]["prometheus.io/path"]


def test_a_headless_service_names_every_replica():
    deployment, *services = yaml.safe_load_all((SERVING / "kubernetes.yaml").read_text())
    [headless] = (service for service in services if service["spec"].get("clusterIP") == "None")
    assert headless["spec"]["selector"] == deployment["spec"]["template"]["metadata"]["labels"]
    [port] = headless["spec"]["ports"]
    assert f"dns:///{headless['metadata']['name']}:{port['port']}" in (SERVING / "README.md").read_text()
