"""Checks that TF Serving can load and batch an export, and run it on a GPU. Each check returns its objections."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import kernels

from tfseq.export.graph_runner import SessionModel, read_variables
from tfseq.export.warm_up import read_warm_up

_TEXT_OPS = ("Sentencepiece",)  # TF Serving links TensorFlow Text's ops
_UNSERVABLE = ("PyFunc", "Xla", "Cudnn")
# These only move or parse numbers, and run on the CPU at little cost.
_LIGHT_OPS = {"RaggedTensorToTensor", "Bitcast"}
_QUOTED_ERROR_LENGTH = 200


def objections(folder: Path) -> list[str]:
    """Why the export in `folder` must not be served, in words. The first check that objects ends the search."""
    try:
        graph = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
        return graph_objections(graph) or weight_objections(folder) or _replayed(folder)
    except (OSError, LookupError, ValueError, DecodeError, tf.errors.OpError) as error:
        return [f"its export does not load, or fails its warm-up requests: {str(error)[:_QUOTED_ERROR_LENGTH]}"]


def graph_objections(graph: Any) -> list[str]:
    """Against a `MetaGraphDef`: ops that a server lacks, pinned devices, and shapes that cannot be batched."""
    nodes = list(_serving_nodes(graph))
    found = []
    for op in sorted({node.op for node in nodes}):
        if any(word in op for word in _UNSERVABLE) or not (hasattr(tf.raw_ops, op) or op.startswith(_TEXT_OPS)):
            found.append(f"its graph holds the op {op}, which a stock TF Serving cannot run everywhere")
    if any(
        part.attr["_XlaMustCompile"].b
        for part in [*nodes, *graph.graph_def.library.function]
        if "_XlaMustCompile" in part.attr
    ):
        found.append("part of its graph must be compiled by XLA, which TF Serving has off")
    found += [f"its graph is pinned to the device {device}" for device in {node.device for node in nodes} - {""}]
    for name, signature in graph.signature_def.items():
        if name.startswith("__"):  # TensorFlow's own, which no caller uses
            continue
        for key, tensor in [*signature.inputs.items(), *signature.outputs.items()]:
            sizes = [size.size for size in tensor.tensor_shape.dim]
            if sizes[:1] != [-1] or (key in signature.inputs and len(sizes) > 1):
                found.append(f"{key!r} of its signature {name!r} has the shape {sizes}, which cannot be batched")
    return found + [f"its op {op} has no GPU kernel" for op in _without_gpu_kernel(nodes)]


def _serving_nodes(graph: Any) -> Iterator[Any]:
    """The nodes behind the signatures, those of the functions that they call included. Saving and restoring are not."""
    functions = {function.signature.name: function for function in graph.graph_def.library.function}
    outputs = {
        tensor.name.partition(":")[0] for part in graph.signature_def.values() for tensor in part.outputs.values()
    }
    waiting = [node for node in graph.graph_def.node if node.name in outputs]
    while waiting:
        node = waiting.pop()
        yield node
        for called in (function.name for value in node.attr.values() for function in (value.func, *value.list.func)):
            if called in functions:
                waiting += functions.pop(called).node_def


def _without_gpu_kernel(nodes: list[Any]) -> list[str]:
    """Of the ops that compute on floats. A build of TensorFlow without CUDA cannot tell."""
    if not tf.test.is_built_with_cuda():
        return []
    on_floats = {node.op for node in nodes if "T" in node.attr and node.attr["T"].type == tf.float32.as_datatype_enum}
    return [
        op
        for op in sorted(on_floats - _LIGHT_OPS)
        if {"GPU", "DEFAULT"}.isdisjoint(
            kernel.device_type for kernel in kernels.get_registered_kernels_for_op(op).kernel
        )
    ]


def weight_objections(folder: Path) -> list[str]:
    """Against weights that are NaN or infinite, as training that diverged leaves them."""
    arrays = (np.asarray(values) for _, values in read_variables(folder))
    if all(np.isfinite(values).all() for values in arrays if values.dtype.kind == "f"):
        return []
    return ["its weights are not all finite. Lower model.learning_rate"]


def warm_up_objections(model: SessionModel, folder: Path) -> list[str]:
    """Against the answers of `model` to the warm-up requests of the export in `folder`."""
    for name, inputs in read_warm_up(folder):
        answer = model.run(name, inputs)
        rows = len(next(iter(inputs.values())))
        if any(len(output) != rows for output in answer.values()) or not np.isfinite(answer["scores"]).all():
            return [f"its signature {name!r} gives scores that are not finite, or not one row for each"]
        # Nothing need be like an item, or be bought with it.
        if "items" in answer and "item" not in inputs and not any(answer["items"][:, 0]) and rows > 1:
            return [f"its signature {name!r} recommends nothing"]
    return []


def quickly_loaded(folder: Path) -> SessionModel:
    """For a few calls: optimising each signature's graph would take longer than all the rest."""
    config = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    return SessionModel(folder, config)


def _replayed(folder: Path) -> list[str]:
    with contextlib.closing(quickly_loaded(folder)) as model:
        return warm_up_objections(model, folder)
