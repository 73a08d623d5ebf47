"""Compiles the pipeline for Kubeflow Pipelines v2 or Vertex AI. It needs the `kubeflow` extra.

`python pipelines/kubeflow_v2.py CONFIG IMAGE DEFINITION.json [BEAM ARGUMENT]...`

IMAGE must hold tfseq with that extra, and the config's paths must be ones that every pod can reach.
"""

import sys
from pathlib import Path

from tfx.orchestration.kubeflow.v2.kubeflow_v2_dag_runner import KubeflowV2DagRunner, KubeflowV2DagRunnerConfig

from tfseq.config import load_config
from tfseq.tfx.pipeline import LOCAL_BEAM_ARGUMENTS, create_pipeline

ENTRY_POINT = ["python", "-m", "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"]


def compile_pipeline(config_file: str, image: str, definition: str, *beam_arguments: str) -> None:
    """Writes the pipeline's definition, and runs nothing.

    Args:
        config_file: a config whose paths every pod can reach.
        image: the container image, which holds tfseq with the `kubeflow` extra.
        definition: the JSON file to write.
        beam_arguments: for the components that use Beam.
    """
    settings = KubeflowV2DagRunnerConfig(default_image=image, default_commands=ENTRY_POINT, use_pipeline_spec_2_1=True)
    pipeline = create_pipeline(load_config(Path(config_file)), beam_arguments or LOCAL_BEAM_ARGUMENTS)
    KubeflowV2DagRunner(settings, str(Path(definition).parent), Path(definition).name).run(pipeline)


if __name__ == "__main__":
    compile_pipeline(*sys.argv[1:])
