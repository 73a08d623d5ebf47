import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf

from tfseq import GRU4Rec


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels to look up")
def test_every_step_can_run_on_a_gpu_and_no_input_pipeline_reads_from_one():
    faults = json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("placement.py")]))
    head = "listwise"
    models = ["gru4rec-default", head, "gru4rec-paper-2016", "gru4rec-paper-2018", "rare-default", "rare-original"]
    assert faults == {name: [] for name in models}


def test_indices_that_were_stored_as_int32_load_unchanged():
    file = Path(__file__).parents[1] / "stored/v1/default.keras"
    model = keras.saving.load_model(file, {"GRU4Rec": GRU4Rec})
    with zipfile.ZipFile(file) as archive, h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as weights:
        alias = weights["layers/sampled_loss/sampler/vars/1"][...]
        slots = [weights[f"optimizer/vars/{number}"][...] for number in range(len(weights["optimizer/vars"]))]
    assert alias.dtype == np.int32
    loaded = [model.sampled_loss.sampler.alias, *model.optimizer.variables]
    for variable, stored in zip(loaded, [alias, *slots], strict=True):
        np.testing.assert_array_equal(variable.numpy(), stored)
