"""TensorFlow Serving's gRPC methods, from a request to its response.

Each takes what it needs from the request at once, and the model's run comes later. A parsed message can be many times
larger than its bytes, so none stays in memory while its call waits.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from .. import errors
from ..core.native.protos import Message
from ..models.model import DEFAULT_SIGNATURE
from . import columns, examples, grpc_tensors, messages, metadata
from .service import Service
from .versions import Servable

Answer = Callable[[float], Awaitable[Message]]  # takes the seconds that are left


def predict(service: Service, data: bytes) -> Answer:
    request = messages.PredictRequest.FromString(data)
    servable, spec = _servable_and_spec(service, request)
    try:
        signature = servable.signature(request.model_spec.signature_name)
    except errors.InvalidArgumentError as error:  # TensorFlow Serving has this code for Predict alone
        raise errors.FailedPreconditionError(error.message) from None
    wanted = {}
    for key in request.output_filter or signature.outputs:
        if key in wanted:
            raise errors.InvalidArgumentError(f"The output_filter has {key!r} twice")
        if key not in signature.outputs:
            raise errors.InvalidArgumentError(f"There is no output {key!r:.200} in {signature!r}")
        wanted[key] = grpc_tensors.dense_dtype(signature.outputs[key], key)
    inputs = grpc_tensors.decode_inputs(signature, request.inputs, service.limits.tensor_bytes)

    async def answer(timeout: float) -> Message:
        results = await columns.predict(service.scheduler, servable, signature, inputs, timeout)
        response = messages.PredictResponse(model_spec=spec)
        for key, dtype in wanted.items():
            grpc_tensors.encode(response.outputs[key], results[key], dtype)
        return response

    return answer


def classify(service: Service, data: bytes) -> Answer:
    request = messages.ClassificationRequest.FromString(data)
    servable, spec = _servable_and_spec(service, request)
    name, items = request.model_spec.signature_name, examples.serialized(request.input, service.limits.tensor_bytes)

    async def answer(timeout: float) -> Message:
        labels, scores = await examples.classify(service, servable, name, items, timeout)
        response = messages.ClassificationResponse(model_spec=spec)
        for row_labels, row_scores in zip(labels.tolist(), scores.tolist(), strict=True):
            classes = response.result.classifications.add().classes
            for label, score in zip(row_labels, row_scores, strict=True):
                classes.add(label=label.decode(errors="replace"), score=score)
        return response

    return answer


def regress(service: Service, data: bytes) -> Answer:
    request = messages.RegressionRequest.FromString(data)
    servable, spec = _servable_and_spec(service, request)
    name, items = request.model_spec.signature_name, examples.serialized(request.input, service.limits.tensor_bytes)

    async def answer(timeout: float) -> Message:
        response = messages.RegressionResponse(model_spec=spec)
        for value in (await examples.regress(service, servable, name, items, timeout)).tolist():
            response.result.regressions.add(value=value)
        return response

    return answer


def model_metadata(service: Service, data: bytes) -> Answer:
    request = messages.GetModelMetadataRequest.FromString(data)
    if set(request.metadata_field) != {metadata.SIGNATURES_FIELD}:
        raise errors.InvalidArgumentError(f"The metadata_field must be {metadata.SIGNATURES_FIELD!r}, and no other")
    return _at_once(metadata.metadata(service, service.servable(*_name_and_version(request))))


def model_status(service: Service, data: bytes) -> Answer:
    return _at_once(metadata.status(service, *_name_and_version(messages.GetModelStatusRequest.FromString(data))))


def _at_once(response: Message) -> Answer:
    async def answer(timeout: float) -> Message:
        return response

    return answer


def _name_and_version(request: Message) -> tuple[str, int | None]:
    spec = request.model_spec
    if not spec.name:
        raise errors.InvalidArgumentError("The request needs a model_spec with the model's name")
    choice = spec.WhichOneof("version_choice")
    if choice == "version_label":
        raise errors.InvalidArgumentError(f"Versions have numbers here, and no label {spec.version_label!r:.200}")
    return spec.name, spec.version.value if choice else None


def _servable_and_spec(service: Service, request: Message) -> tuple[Servable, dict[str, object]]:
    """The version that is asked for, and the ModelSpec that tells the client which one answered."""
    servable = service.servable(*_name_and_version(request))
    signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
    return servable, {"name": service.name, "version": {"value": servable.version}, "signature_name": signature_name}
