"""Runs the pipeline with TFX's LocalDagRunner: `python pipelines/local.py CONFIG`.

`tfseq pipeline` does the same with a quiet terminal. Start from this file to add components of your own.
"""

import sys
from pathlib import Path

from tfx import v1 as tfx

from tfseq.config import load_config
from tfseq.tfx.local import guarded
from tfseq.tfx.pipeline import create_pipeline

if __name__ == "__main__":
    with guarded(load_config(Path(sys.argv[1]))) as config:
        tfx.orchestration.LocalDagRunner().run(create_pipeline(config))
