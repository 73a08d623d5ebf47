"""What gRPC and REST both offer: predictions, a model's status and metadata, and metrics. Errors are TF Serving's."""

import asyncio
import collections
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import prometheus_client as prometheus
from tensorflow.core.protobuf import error_codes_pb2
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, model_pb2

from tfseq.errors import ServingError
from tfseq.server.batcher import Batcher, Job, Outputs
from tfseq.server.versions import Version, Versions

# What a request holds for each input, by its name.
Sent = Mapping[Any, Any]
# From an input's name, what was sent for it and its DataType to its values.
Reader = Callable[[str, Any, int], list[Any]]

_SECONDS_BUCKETS = (0.001, 0.002, 0.004, 0.007, 0.015, 0.05, 0.2, 1, 5)
_ROWS_BUCKETS = (1, 4, 16, 64, 256)


class Service:
    """Answers for one model, whatever the protocol. Make it inside the event loop.

    Args:
        name: the model's name in requests.
        versions: the loaded ones, which another task keeps up to date.
    """

    def __init__(self, name: str, versions: Versions) -> None:
        self._name = name
        self._versions = versions
        self.is_serving = True
        registry = prometheus.CollectorRegistry()
        self.registry = registry
        prometheus.ProcessCollector(registry=registry)
        self._seconds = prometheus.Histogram(
            "tfseq_request_seconds", "Of answered predictions", buckets=_SECONDS_BUCKETS, registry=registry
        )
        self._refused = prometheus.Counter(
            "tfseq_refused_requests", "Predictions, by gRPC code", ["code"], registry=registry
        )
        self._answers = prometheus.Counter(
            "tfseq_answers", "Answered rows, by their status", ["signature", "version", "status"], registry=registry
        )
        rows = prometheus.Histogram("tfseq_batch_rows", "Rows in a batch", buckets=_ROWS_BUCKETS, registry=registry)
        self.batcher = Batcher(rows.observe)
        gauges = {
            "tfseq_queued_rows": ("Rows that wait for the model", lambda: self.batcher.queued_rows),
            "tfseq_live_version": ("The version that answers", lambda: versions.live.number if versions.live else 0),
            "tfseq_broken_versions": ("Versions that cannot be served", lambda: len(versions.failures)),
        }
        for gauge, (meaning, read) in gauges.items():
            prometheus.Gauge(gauge, meaning, registry=registry).set_function(read)

    def version(self, spec: model_pb2.ModelSpec) -> Version:
        """The version that `spec` pins by number or label, or else the live one."""
        if not spec.name:
            raise ServingError("INVALID_ARGUMENT", "the request names no model")
        number = spec.version.value if spec.HasField("version") else None
        if spec.HasField("version_label"):
            number = self._versions.labels.get(spec.version_label)
            if number is None or spec.name != self._name:
                raise ServingError("INVALID_ARGUMENT", f"there is no version label {spec.version_label[:100]!r}")
        self._check_name(spec)
        loaded = self._versions.loaded
        version = self._versions.live if number is None else loaded.get(number)
        if version is None:
            raise ServingError("NOT_FOUND", f"version {number} is not loaded; these are: {sorted(loaded)}")
        return version

    def _check_name(self, spec: model_pb2.ModelSpec) -> None:
        if spec.name != self._name:
            raise ServingError("NOT_FOUND", f"there is no model {spec.name[:100]!r}; this serves {self._name!r}")

    async def predict(
        self, spec: model_pb2.ModelSpec, sent: Sent, read: Reader, size: int, wanted: Collection[str] = ()
    ) -> tuple[int, Outputs]:
        """Runs one request. Returns the number of the version that answered, and its outputs.

        Args:
            spec: names the model, and maybe a version and a signature.
            sent: the inputs, in the protocol's own form. One that is named None is the signature's only input.
            read: turns each of those into a list with one value a row.
            size: of the request, in bytes.
            wanted: the names of the outputs to return. Left out, all.
        """
        started = time.perf_counter()
        try:
            version = self.version(spec)
            signature = spec.signature_name or "serving_default"
            inputs, rows = _checked_inputs(version, signature, sent, read)
            if wanted and len(wanted) != len(set(wanted) & set(version.model.signatures[signature].outputs)):
                raise ServingError("INVALID_ARGUMENT", "output_filter names an output twice, or one that is not there")
            job = Job(version, signature, inputs, rows, size, asyncio.get_running_loop().create_future())
            self.batcher.submit(job)
            outputs = await job.result
        except ServingError as error:
            self._refused.labels(error.code).inc()
            raise
        if "k" in inputs:
            # The batch is as wide as its largest k, which may be another caller's.
            width = max([0, *inputs["k"]])
            outputs = {name: values[:, :width] if values.ndim == 2 else values for name, values in outputs.items()}
        for status, count in collections.Counter(outputs.get("status", ())).items():
            self._answers.labels(signature, version.number, status.decode()).inc(count)
        self._seconds.observe(time.perf_counter() - started)
        return version.number, {name: outputs[name] for name in wanted} if wanted else outputs

    def status(self, spec: model_pb2.ModelSpec) -> get_model_status_pb2.GetModelStatusResponse:
        """Of the version in `spec`, or else of all that were ever tried. A label is ignored, as by TF Serving."""
        self._check_name(spec)
        states = {number: {"state": "END", "status": {}} for number in self._versions.ever_loaded}
        for number, (_, cause) in self._versions.failures.items():
            states[number] = {"state": "END", "status": {"error_code": error_codes_pb2.UNKNOWN, "error_message": cause}}
        states |= {number: {"state": "AVAILABLE", "status": {}} for number in self._versions.loaded}
        numbers = [spec.version.value] if spec.HasField("version") else sorted(states, reverse=True)
        if numbers[0] not in states:
            raise ServingError("NOT_FOUND", f"there is no version {numbers[0]} of {self._name!r}")
        statuses = [{"version": number, **states[number]} for number in numbers]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=statuses)

    def metadata(self, spec: model_pb2.ModelSpec) -> get_model_metadata_pb2.GetModelMetadataResponse:
        """The signatures of the version that `spec` chooses."""
        version = self.version(spec)
        answered = {"name": self._name, "version": {"value": version.number}}
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=answered)
        response.metadata["signature_def"].Pack(
            get_model_metadata_pb2.SignatureDefMap(signature_def=version.model.signatures)
        )
        return response


def _checked_inputs(version: Version, signature: str, sent: Sent, read: Reader) -> tuple[dict[str, list[Any]], int]:
    kinds = version.inputs.get(signature)
    if kinds is None:
        raise ServingError(
            "FAILED_PRECONDITION", f"there is no signature {signature[:100]!r}; there are {sorted(version.inputs)}"
        )
    if len(kinds) == len(sent) == 1 and list(sent) == [None]:
        sent = dict.fromkeys(kinds, sent[None])
    if len(sent) != len(kinds) or not all(name in sent for name in kinds):
        raise ServingError("INVALID_ARGUMENT", f"the signature {signature!r} takes exactly the inputs {sorted(kinds)}")
    inputs = {name: read(name, sent[name], kind) for name, kind in kinds.items()}
    row_counts = {len(values) for values in inputs.values()}
    if len(row_counts) > 1:
        raise ServingError("INVALID_ARGUMENT", "all inputs must have the same number of rows")
    return inputs, row_counts.pop()
