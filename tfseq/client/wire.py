"""Rows of Python values to and from the messages of predict.proto."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from .calls import Reply, Row
from .inputs import as_bytes
from .predict_pb2 import ModelSpec, PredictRequest, PredictResponse, Tensor

PREDICT = "/tensorflow.serving.PredictionService/Predict"


def encode(spec: Mapping[str, Any], signature: str, rows: Sequence[Row]) -> bytes:
    """A serialised `PredictRequest`.

    Args:
        spec: the fields of a `ModelSpec` that choose the model and its version.
        rows: each has text, bytes or an integer for each of the signature's inputs.
    """
    request = PredictRequest(spec=ModelSpec(signature=signature, **spec))
    for name in rows[0]:
        _fill(request.inputs[name], [row[name] for row in rows])
    return request.SerializeToString()


def decode(serialized: bytes) -> Reply:
    """From a serialised `PredictResponse`. Each row has a value or a list for each of the signature's outputs."""
    response = PredictResponse.FromString(serialized)
    columns = {name: _by_row(tensor) for name, tensor in response.outputs.items()}
    return Reply.from_columns(response.spec.version.value, columns)


def _fill(tensor: Tensor, values: list[Any]) -> None:
    tensor.shape.axes.add(size=len(values))
    if isinstance(values[0], int):
        tensor.kind = Tensor.INT32
        tensor.ints.extend(values)
    else:
        tensor.kind = Tensor.STRING
        tensor.strings.extend(map(as_bytes, values))


def _by_row(tensor: Tensor) -> list[Any]:
    """The values of a tensor [rows], or the rows of a tensor [rows, width]."""
    values = _values(tensor)
    if len(tensor.shape.axes) == 1:
        return values
    count, width = (axis.size for axis in tensor.shape.axes)
    return [values[row * width : (row + 1) * width] for row in range(count)]


def _values(tensor: Tensor) -> list[Any]:
    if tensor.kind == Tensor.STRING:
        return tensor.strings[:]
    if tensor.content:
        return [number for (number,) in struct.iter_unpack("<f", tensor.content)]
    return tensor.floats[:]
