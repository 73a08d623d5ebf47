import json
import shutil
import subprocess
import sys

import pytest
from tensorflow.core.protobuf import saved_model_pb2

from tfseq import InputError, Recommender, export_model

IN_A_SESSION = """
import json, sys, tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def["recommend"]
    values = {"history": ["maps-3\\tskis-1"], "exclude": ["skis-2"], "candidates": [""], "k": [4]}
    feeds = {signature.inputs[name].name: value for name, value in values.items()}
    print(json.dumps(session.run(signature.outputs["items"].name, feeds)[0].astype(str).tolist()))
"""


@pytest.fixture(scope="module")
def graph(exported):
    return saved_model_pb2.SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0]


def test_it_runs_in_a_plain_session_elsewhere(trained, exported, tmp_path):
    moved = shutil.copytree(exported, tmp_path / "moved")
    answer = json.loads(subprocess.check_output([sys.executable, "-c", IN_A_SESSION, moved]))
    assert answer == Recommender(trained).recommend(["maps-3", "skis-1"], 4, exclude=["skis-2"]).items


def test_signatures_are_as_documented(graph):
    def shapes(tensors):
        return {name: [size.size for size in tensor.tensor_shape.dim] for name, tensor in tensors.items()}

    default, recommend = (graph.signature_def[name] for name in ("serving_default", "recommend"))
    assert shapes(default.inputs) == {"history": [-1]}
    assert shapes(default.outputs) == {"items": [-1, 20], "scores": [-1, 20], "status": [-1]}
    assert shapes(recommend.inputs) == {"history": [-1], "exclude": [-1], "candidates": [-1], "k": [-1]}
    assert shapes(recommend.outputs) == {"items": [-1, -1], "scores": [-1, -1], "status": [-1]}


def test_the_graph_holds_no_python_xla_or_vocabulary(graph):
    assert not [op.name for op in graph.meta_info_def.stripped_op_list.op if "PyFunc" in op.name or "Xla" in op.name]
    assert not [
        f for f in graph.graph_def.library.function if "_XlaMustCompile" in f.attr and f.attr["_XlaMustCompile"].b
    ]
    assert b"maps-3" not in graph.SerializeToString()


def test_a_newer_format_is_refused(exported, tmp_path):
    copy = shutil.copytree(exported, tmp_path / "copy")
    (copy / "assets.extra/tfseq.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer tfseq"):
        Recommender.load(copy)


def test_an_export_is_never_overwritten(trained, exported):
    with pytest.raises(InputError, match="not empty"):
        export_model(trained, exported)
