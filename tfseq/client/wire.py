"""The few fields of the Predict API that the client uses.

TF Serving's own modules import TensorFlow. These messages are the same on the wire, and live in a pool of their
own, so a process can hold both.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PREDICT = "/tensorflow.serving.PredictionService/Predict"
_FLOAT, _INT32, _STRING = 1, 3, 7  # TensorFlow's DataType

# name: (number, type); a type in a list is repeated. A map is on the wire what its repeated entries are.
_MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "Number": {"value": (1, "int64")},
    "Shape": {"dim": (2, ["Number"])},
    "Tensor": {
        "dtype": (1, "int32"),
        "shape": (2, "Shape"),
        "content": (4, "bytes"),
        "floats": (5, ["float"]),
        "ints": (7, ["int32"]),
        "strings": (8, ["bytes"]),
    },
    "Entry": {"key": (1, "string"), "value": (2, "Tensor")},
    "Spec": {"name": (1, "string"), "version": (2, "Number"), "signature": (3, "string"), "label": (4, "string")},
    "Request": {"spec": (1, "Spec"), "inputs": (2, ["Entry"])},
    "Response": {"outputs": (1, ["Entry"]), "spec": (2, "Spec")},
}


def _message_classes(*names: str) -> list[Any]:
    file, kinds = (
        descriptor_pb2.FileDescriptorProto(name="predict", syntax="proto3"),
        descriptor_pb2.FieldDescriptorProto,
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label, kind = (kinds.LABEL_REPEATED, kind[0]) if isinstance(kind, list) else (kinds.LABEL_OPTIONAL, kind)
            described = (
                {"type": "TYPE_MESSAGE", "type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            )
            message.field.add(name=name, number=number, label=label, **described)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


_Request, _Response = _message_classes("Request", "Response")


def encode(spec: Mapping[str, Any], signature: str, rows: Sequence[Mapping[str, Any]]) -> bytes:
    """A PredictRequest. Each row has text, bytes or an integer for each input."""
    request = _Request(spec={**spec, "signature": signature})
    for name, first in rows[0].items():
        tensor, values = request.inputs.add(key=name).value, [row[name] for row in rows]
        tensor.shape.dim.add(value=len(rows))
        if isinstance(first, int):
            tensor.dtype, tensor.ints[:] = _INT32, values
        else:
            tensor.dtype = _STRING
            tensor.strings[:] = [
                value if isinstance(value, bytes) else value.encode(errors="replace") for value in values
            ]
    return request.SerializeToString()


def decode(serialized: bytes) -> tuple[int, list[dict[str, Any]]]:
    """Of a PredictResponse: the model's version, and for each row a value or a list for each output."""
    response, columns = _Response.FromString(serialized), {}
    for entry in response.outputs:
        tensor = entry.value
        values = tensor.strings[:]
        if tensor.dtype == _FLOAT:
            values = np.frombuffer(tensor.content, "<f4").tolist() if tensor.content else tensor.floats[:]
        count, *width = (size.value for size in tensor.shape.dim)
        columns[entry.key] = (
            [values[row * width[0] : (row + 1) * width[0]] for row in range(count)] if width else values
        )
    return response.spec.version.value, [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
