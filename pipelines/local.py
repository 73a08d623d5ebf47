"""Runs the pipeline with TFX's LocalDagRunner: `python pipelines/local.py CONFIG`.

`tfseq pipeline` does the same with a quiet terminal. Start from this file to add components of your own.
"""

import sys
from pathlib import Path

from tfx import v1 as tfx

from tfseq.config import load_config
from tfseq.tfx.pipeline import create_pipeline

if __name__ == "__main__":
    tfx.orchestration.LocalDagRunner().run(create_pipeline(load_config(Path(sys.argv[1]))))
