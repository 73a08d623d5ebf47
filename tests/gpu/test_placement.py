import json
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels to look up")
def test_every_step_can_run_on_a_gpu_and_no_input_pipeline_reads_from_one():
    faults = json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("placement.py")]))
    head = "listwise"
    models = ["gru4rec-default", head, "gru4rec-paper-2016", "gru4rec-paper-2018", "rare-default", "rare-original"]
    assert faults == {name: [] for name in models}
