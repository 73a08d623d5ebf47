import json
import pkgutil
import runpy
from pathlib import Path

from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from tfseq.config import Config

RUNNER = Path(__file__).parents[2] / "pipelines/kubeflow_v2.py"


def test_the_compiled_definition(tmp_path):
    (tmp_path / "c.yaml").write_text("data: {events: 'ram://shop/days/*.csv'}\noutput: ram://shop/run")
    runpy.run_path(RUNNER)["compile_pipeline"](tmp_path / "c.yaml", "shop:1", tmp_path / "out.json", "--region=north")
    job = json.loads((tmp_path / "out.json").read_text())
    spec = json_format.ParseDict(job["pipelineSpec"], pipeline_spec_pb2.PipelineSpec())
    tasks = spec.root.dag.tasks

    assert job["runtimeConfig"]["gcsOutputDirectory"] == "ram://shop/run/pipeline"
    assert str(tmp_path) not in json.dumps(job)
    assert len(tasks) == 10
    assert set(tasks["Pusher"].dependent_tasks) == {"Trainer", "Evaluator", "ExportValidator"}
    # The same config must read the log again tomorrow.
    assert not any(task.caching_options.enable_cache for task in tasks.values())
    config = tasks["ExampleGen"].inputs.parameters["config"].runtime_value.constant.string_value
    assert str(Config.model_validate_json(config).data.events) == "ram://shop/days/*.csv"
    containers = {name: part["container"] for name, part in job["pipelineSpec"]["deploymentSpec"]["executors"].items()}
    assert "--region=north" in containers["Transform_executor"]["args"]
    assert "tfseq.tfx.components.AtomicPusher" in containers["Pusher_executor"]["args"]
    for container in containers.values():
        executor = pkgutil.resolve_name(container["args"][container["args"].index("--executor_class_path") + 1])
        assert (container["image"], callable(executor.Do)) == ("shop:1", True)
        assert pkgutil.resolve_name(container["command"][-1]).main
