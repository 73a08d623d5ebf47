import shutil

import pytest
from tensorflow.core.protobuf import saved_model_pb2

from tfseq import InputError, Recommender, export_model


@pytest.fixture(scope="module")
def graph(exported):
    return saved_model_pb2.SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0]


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
