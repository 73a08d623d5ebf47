"""TF Serving's REST API, a health check, and Prometheus' metrics."""

import base64
import json
from typing import Any

import numpy as np
import prometheus_client as prometheus
from aiohttp import web
from google.protobuf import json_format
from tensorflow.core.framework import types_pb2
from tensorflow_serving.apis import get_model_metadata_pb2, model_pb2

from tfseq.errors import ServingError
from tfseq.server.batcher import MAX_REQUEST_BYTES
from tfseq.server.service import Sent, Service

_HTTP_STATUS = {"INVALID_ARGUMENT": 400, "FAILED_PRECONDITION": 400, "NOT_FOUND": 404, "UNAVAILABLE": 503}
_MODEL_PATHS = [
    f"/v1/models/{{name:[^/:]+}}{pin}" for pin in ("", r"/versions/{version:\d{1,18}}", "/labels/{label:[^/:]+}")
]


def application(service: Service) -> web.Application:
    """The REST routes, answering from `service`."""

    async def predict(request: web.Request) -> web.Response:
        body = await request.read()
        spec = _spec(request)
        try:
            values = json.loads(body)
            spec.signature_name = values.get("signature_name", "")
            sent = _columns(values)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            cause = "the body must be a JSON object with `instances` or `inputs`, and the same inputs in each row"
            raise ServingError("INVALID_ARGUMENT", cause) from error
        _, outputs = await service.predict(spec, sent, _values, len(body))
        columns = {name: _plain(values) for name, values in outputs.items()}
        if "inputs" in values:
            return web.json_response({"outputs": columns})
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return web.json_response({"predictions": rows})

    async def status(request: web.Request) -> web.Response:
        return web.json_response(_as_json(service.status(_spec(request))))

    async def metadata(request: web.Request) -> web.Response:
        response = service.metadata(_spec(request))
        signatures = get_model_metadata_pb2.SignatureDefMap()
        response.metadata["signature_def"].Unpack(signatures)
        described = {"model_spec": _as_json(response.model_spec), "metadata": {"signature_def": _as_json(signatures)}}
        return web.json_response(described)

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"serving": service.is_serving}, status=200 if service.is_serving else 503)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=prometheus.generate_latest(service.registry), content_type="text/plain")

    app = web.Application(client_max_size=MAX_REQUEST_BYTES, middlewares=[_errors_as_json])
    for path in _MODEL_PATHS:
        app.add_routes(
            [web.post(f"{path}:predict", predict), web.get(path, status), web.get(f"{path}/metadata", metadata)]
        )
    app.add_routes([web.get("/health", health), web.get("/monitoring/prometheus/metrics", metrics)])
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Any) -> web.StreamResponse:
    try:
        return await handler(request)
    except ServingError as error:
        return web.json_response({"error": error.message}, status=_HTTP_STATUS.get(error.code, 500))
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        # To TF Serving, all that it does not know under this path is a malformed request.
        status = web.HTTPBadRequest.status_code if request.path.startswith("/v1/") else error.status
        return web.json_response({"error": f"there is no {request.method} {request.path[:100]!r}"}, status=status)
    except web.HTTPException as error:
        return web.json_response({"error": error.text}, status=error.status)


def _spec(request: web.Request) -> model_pb2.ModelSpec:
    parts = request.match_info
    version = {"value": int(parts["version"])} if "version" in parts else None
    return model_pb2.ModelSpec(name=parts["name"], version=version, version_label=parts.get("label"))


def _columns(body: dict[str, Any]) -> Sent:
    """Each input's values, from rows or from columns. Without names, they are those of the only input, None."""
    [form] = body.keys() & {"instances", "inputs"}
    sent = body[form]
    if form == "inputs":
        return sent if isinstance(sent, dict) else {None: sent}
    if not isinstance(sent[0], dict) or sent[0].keys() == {"b64"}:
        return {None: sent}
    if any(row.keys() != sent[0].keys() for row in sent):
        raise ValueError
    return {name: [row[name] for row in sent] for name in sent[0]}


def _values(name: str, sent: Any, kind: int) -> list[Any]:
    try:
        if isinstance(sent, list) and kind == types_pb2.DT_STRING:
            return [value.encode() if isinstance(value, str) else _from_base64(value["b64"]) for value in sent]
        if isinstance(sent, list) and all(type(value) is int and -(2**31) <= value < 2**31 for value in sent):
            return sent
    except (ValueError, TypeError, LookupError):
        pass
    what = "string" if kind == types_pb2.DT_STRING else "32-bit integer"
    raise ServingError(
        "INVALID_ARGUMENT", f"{name!r} must be one {what} for each row; a list of ids is one tab-joined string"
    )


def _from_base64(text: str) -> bytes:
    """The padding may be left out."""
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)


def _plain(values: np.ndarray) -> list[Any]:
    if values.dtype == object:
        return np.frompyfunc(bytes.decode, 1, 1)(values).tolist()
    # As TF Serving prints a float32: with 6 digits if they give it back, or else with 9.
    short, long = (_rounded(values, digits) for digits in (6, 9))
    return np.where(short.astype(np.float32) == values, short, long).tolist()


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    """To so many significant digits, as float64."""
    return np.reshape([float(f"{value:.{digits}g}") for value in values.ravel().tolist()], values.shape)


def _as_json(message: Any) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
