"""The calls of TensorFlow Serving's REST API, from a request's body to that of its response."""

from __future__ import annotations

import asyncio
import functools
import re
import zlib
from typing import NamedTuple

from .. import errors
from . import columns, examples, json_documents, json_examples, json_tensors, metadata
from .batching import Arrays
from .json_documents import Json, TooLargeError
from .limits import Limits
from .service import Service
from .versions import Servable

_ROUTE = re.compile(
    r"/v1/models(?:/([^/:]+))?(?:/versions/(\d{1,18})|/labels/([^/:]+))?(?:/(metadata)|:(predict|classify|regress))?",
    re.IGNORECASE | re.ASCII,
)


class Call(NamedTuple):
    api: str  # status, metadata, predict, classify or regress
    model_name: str
    version: int | None
    label: str | None

    @property
    def has_body(self) -> bool:
        return self.api not in ("status", "metadata")


@functools.lru_cache(64)
def route(path: str) -> Call | None:
    if not (match := _ROUTE.fullmatch(path)):
        return None
    name, version, label, resource, verb = match.groups()
    return Call((verb or resource or "status").lower(), name or "", None if version is None else int(version), label)


class Request(NamedTuple):
    """What a body asks for."""

    signature_name: str
    inputs: Arrays
    has_rows: bool
    examples: list[bytes]


def find_servable(service: Service, call: Call) -> Servable:
    if not call.model_name:
        raise errors.InvalidArgumentError("Missing model name in request.")
    if call.label is not None:
        raise errors.InvalidArgumentError(f"Unrecognized servable version label: {call.label:.200}")
    return service.servable(call.model_name, call.version)


def describe(service: Service, call: Call) -> Json:
    if call.api == "status" and call.model_name:  # TensorFlow Serving ignores a label here
        return metadata.status_json(service, call.model_name, call.version)
    return metadata.metadata_json(service, find_servable(service, call))


def read_request(body: bytes, is_gzip: bool, api: str, servable: Servable, limits: Limits) -> Request:
    if is_gzip:
        body = _inflated(body, limits.body_bytes)
    document = json_documents.read_object(body, limits, long_lists=api == "predict")
    name = document.get("signature_name", "")
    if type(name) is not str:
        json_documents.refuse(document, "not formatted correctly. 'signature_name' key must be a string value.")
    if api != "predict":
        return Request(name, {}, True, json_examples.read_examples(document, limits.tensor_bytes))
    inputs = json_tensors.read_inputs(document, servable.signature(name), limits.tensor_bytes)
    return Request(name, inputs, "instances" in document, [])


def _inflated(body: bytes, most_bytes: int) -> bytes:
    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        text = inflater.decompress(body, most_bytes + 1)
    except zlib.error as error:
        raise errors.InvalidArgumentError(f"The body is not gzip data: {error}") from None
    if len(text) > most_bytes:
        raise TooLargeError(f"The body inflates to more than the limit of {most_bytes} bytes")
    if not inflater.eof or inflater.unused_data:
        raise errors.InvalidArgumentError("The body is not one whole gzip stream")
    return text


async def run(service: Service, servable: Servable, api: str, request: Request, timeout: float) -> bytes:
    name = request.signature_name
    if api == "predict":
        outputs = await columns.predict(service.scheduler, servable, servable.signature(name), request.inputs, timeout)
        write = _write_rows if request.has_rows else _write_columns
    elif api == "classify":
        labels, scores = await examples.classify(service, servable, name, request.examples, timeout)
        outputs, write = {"labels": labels, "scores": scores}, _write_classes
    else:
        values = await examples.regress(service, servable, name, request.examples, timeout)
        outputs, write = {"values": values}, _write_values
    size = 0
    for output in outputs.values():
        size += getattr(output, "size", 0)
    return write(outputs) if size <= json_documents.MANY_VALUES else await asyncio.to_thread(write, outputs)


def _write_rows(outputs: Arrays) -> bytes:
    return json_documents.write({"predictions": json_tensors.outputs_in_rows(outputs)})


def _write_columns(outputs: Arrays) -> bytes:
    return json_documents.write({"outputs": json_tensors.outputs_in_columns(outputs)})


def _write_classes(outputs: Arrays) -> bytes:
    rows = json_tensors.outputs_in_rows(outputs)
    return json_documents.write({"results": [list(zip(row["labels"], row["scores"], strict=True)) for row in rows]})


def _write_values(outputs: Arrays) -> bytes:
    return json_documents.write({"results": json_tensors.outputs_in_columns(outputs)})
