"""Runs the pipeline with TFX's BeamDagRunner: `python pipelines/beam_runner.py CONFIG [BEAM ARGUMENT]...`.

The arguments go to the components that run on Beam, such as `--runner=FlinkRunner`. Without any, they run here.
"""

import sys
from pathlib import Path

from apache_beam.options.pipeline_options import StandardOptions
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner

from tfseq.config import load_config
from tfseq.tfx.local import guarded
from tfseq.tfx.pipeline import LOCAL_BEAM_ARGUMENTS, create_pipeline

if __name__ == "__main__":
    # For the graph of components itself, which takes no arguments. Beam's default runner downloads a binary.
    StandardOptions.DEFAULT_RUNNER = "FnApiRunner"
    with guarded(load_config(Path(sys.argv[1]))) as config:
        BeamDagRunner().run(create_pipeline(config, sys.argv[2:] or LOCAL_BEAM_ARGUMENTS))
