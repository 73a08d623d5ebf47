"""TF Serving's PredictionService and ModelService, as far as our models use them."""

from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError
from tensorflow.core.framework import tensor_pb2, types_pb2
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2

from tfseq.errors import ServingError
from tfseq.server.batcher import MAX_BATCH_ROWS, MAX_REQUEST_BYTES
from tfseq.server.service import Service

SERVICES = ("PredictionService", "ModelService")
_INT32 = np.dtype("<i4")


def handlers(service: Service) -> list[grpc.GenericRpcHandler]:
    """A gRPC handler for each of `SERVICES`, answering from `service`."""

    async def predict(request: predict_pb2.PredictRequest, size: int) -> predict_pb2.PredictResponse:
        spec = request.model_spec
        version, outputs = await service.predict(spec, request.inputs, _values, size, request.output_filter)
        response = predict_pb2.PredictResponse()
        answered = response.model_spec
        answered.name = spec.name
        answered.version.value = version
        answered.signature_name = spec.signature_name or "serving_default"
        for name, values in outputs.items():
            _fill(response.outputs[name], values)
        return response

    async def metadata(request: get_model_metadata_pb2.GetModelMetadataRequest, _: int) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            raise ServingError("INVALID_ARGUMENT", "metadata_field must be signature_def")
        return service.metadata(request.model_spec)

    async def status(request: get_model_status_pb2.GetModelStatusRequest, _: int) -> Any:
        if not request.HasField("model_spec"):
            raise ServingError("INVALID_ARGUMENT", "the request names no model")
        return service.status(request.model_spec)

    methods = (
        {
            "Predict": _method(predict, predict_pb2.PredictRequest),
            "GetModelMetadata": _method(metadata, get_model_metadata_pb2.GetModelMetadataRequest),
        },
        {"GetModelStatus": _method(status, get_model_status_pb2.GetModelStatusRequest)},
    )
    return [
        grpc.method_handlers_generic_handler(f"tensorflow.serving.{name}", own)
        for name, own in zip(SERVICES, methods, strict=True)
    ]


def _method(answer: Callable[[Any, int], Awaitable[Any]], request_kind: Any) -> grpc.RpcMethodHandler:
    async def handle(serialized: bytes, context: grpc.aio.ServicerContext) -> bytes | None:
        try:
            return (await answer(request_kind.FromString(serialized), len(serialized))).SerializeToString()
        except DecodeError:
            await context.abort(grpc.StatusCode.INTERNAL, "the request is not a valid message")
        except ServingError as error:
            await context.abort(grpc.StatusCode[error.code], error.message)
        return None

    return grpc.unary_unary_rpc_method_handler(handle)


def _values(name: str, tensor: tensor_pb2.TensorProto, kind: int) -> list[Any]:
    sizes = tensor.tensor_shape.dim
    if tensor.dtype != kind or len(sizes) != 1:
        raise ServingError("INVALID_ARGUMENT", f"{name!r} must be {types_pb2.DataType.Name(kind)} of the shape [batch]")
    rows = sizes[0].size
    is_text = kind == types_pb2.DT_STRING
    if not 0 <= rows <= MAX_BATCH_ROWS:
        raise ServingError("INVALID_ARGUMENT", f"a request may have {MAX_BATCH_ROWS} rows, and {name!r} has {rows}")
    content = tensor.tensor_content
    if content:
        if is_text or len(content) != _INT32.itemsize * rows:
            raise ServingError("INVALID_ARGUMENT", f"the tensor_content of {name!r} is not {rows} 32-bit integers")
        return np.frombuffer(content, _INT32).tolist()
    values: list[Any] = tensor.string_val[:rows] if is_text else tensor.int_val[:rows]
    # TensorFlow's short form: the last value stands for the rest, and no value for an empty one.
    last = values[-1] if values else (b"" if is_text else 0)
    values += [last] * (rows - len(values))
    if is_text and sum(map(len, values)) > MAX_REQUEST_BYTES:
        raise ServingError("RESOURCE_EXHAUSTED", f"{name!r} has over {MAX_REQUEST_BYTES:,} bytes when written out")
    return values


def _fill(tensor: tensor_pb2.TensorProto, values: np.ndarray) -> None:
    for size in values.shape:
        tensor.tensor_shape.dim.add().size = size
    if values.dtype == object:
        tensor.dtype = types_pb2.DT_STRING
        tensor.string_val.extend(values.ravel().tolist())
    else:
        tensor.dtype = types_pb2.DT_FLOAT
        tensor.float_val.extend(values.ravel().tolist())
