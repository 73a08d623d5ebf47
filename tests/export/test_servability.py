import shutil

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfseq.export import servability
from tfseq.export.warm_up import read_warm_up


def on_device(x):
    with tf.device("CPU:0"):
        return x + x


@pytest.mark.slow
def test_both_models_pass_and_warm_up_every_signature(exported, rare_exported):
    for folder, own in ((exported, {"step", "step_with"}), (rare_exported, {"score_live", "score_text"})):
        assert servability.objections(folder) == []
        shared = {"serving_default", "recommend", "recommend_with", "similar"}
        assert {name for name, _ in read_warm_up(folder)} == shared | own


@pytest.mark.parametrize(
    ("body", "shape", "cause"),
    [
        (lambda x: tf.ensure_shape(tf.numpy_function(abs, [x], tf.float32), [None]), [None], "PyFunc"),
        (tf.function(lambda x: x + x, jit_compile=True), [None], "XLA"),
        (lambda x: tf.cond(x[0] > 0, lambda: on_device(x), lambda: x), [None], "pinned to the device"),
        (lambda x: tf.reduce_sum(x), [None], "cannot be batched"),
        (lambda x: x + x, [None, None], "cannot be batched"),
        (lambda x: tf.raw_ops.NthElement(input=x[:, None], n=0), [None], "NthElement has no GPU kernel"),
    ],
)
def test_a_graph_that_tf_serving_could_not_run_well_is_refused(tmp_path, body, shape, cause):
    function = tf.function(lambda x: {"y": body(x)}, input_signature=[tf.TensorSpec(shape)], autograph=False)
    tf.saved_model.save(tf.Module(), str(tmp_path), function)
    graph = saved_model_pb2.SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes()).meta_graphs[0]
    assert cause in servability.graph_objections(graph)[0]


def test_an_export_that_does_not_load_is_refused(exported, tmp_path):
    copy = shutil.copytree(exported, tmp_path / "copy")
    (copy / "assets/blocked.txt").unlink()
    assert "does not load" in servability.objections(copy)[0]
