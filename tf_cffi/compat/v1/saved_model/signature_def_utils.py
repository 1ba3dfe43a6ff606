"""Makes SignatureDefs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....core import dtypes
from ....core.native import protos
from ....core.native.protos import Message
from .signature_constants import CLASSIFY_METHOD_NAME, PREDICT_METHOD_NAME, REGRESS_METHOD_NAME
from .utils import build_tensor_info

_TEXT, _FLOAT = dtypes.string.enum, dtypes.float32.enum
# The outputs that each method may have. Its one input is a batch of serialized Examples.
_OUTPUTS = {REGRESS_METHOD_NAME: {"outputs": _FLOAT}, CLASSIFY_METHOD_NAME: {"classes": _TEXT, "scores": _FLOAT}}


def build_signature_def(
    inputs: Mapping[str, Message] | None = None,
    outputs: Mapping[str, Message] | None = None,
    method_name: str | None = None,
) -> Message:
    return protos.SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def is_valid_signature(signature_def: Message | None) -> bool:
    """Whether TensorFlow Serving could offer it."""
    if signature_def is None or not (signature_def.inputs and signature_def.outputs):
        return False
    sides = signature_def.inputs, signature_def.outputs
    inputs, outputs = ({key: info.dtype for key, info in side.items()} for side in sides)
    return signature_def.method_name == PREDICT_METHOD_NAME or (
        inputs == {"inputs": _TEXT} and outputs.items() <= _OUTPUTS.get(signature_def.method_name, {}).items()
    )


def _signature(method: str, *sides: Mapping[str, Any] | None) -> Message:
    inputs, outputs = ({k: build_tensor_info(x) for k, x in (side or {}).items() if x is not None} for side in sides)
    if not is_valid_signature(signature := build_signature_def(inputs, outputs, method)):
        types = ", with strings for examples and classes and float32 for numbers" * (method in _OUTPUTS)
        raise ValueError(f"A signature for {method} needs inputs and outputs{types}")
    return signature


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Message:
    return _signature(PREDICT_METHOD_NAME, inputs, outputs)


def regression_signature_def(examples: Any, predictions: Any) -> Message:
    return _signature(REGRESS_METHOD_NAME, {"inputs": examples}, {"outputs": predictions})


def classification_signature_def(examples: Any, classes: Any, scores: Any) -> Message:
    return _signature(CLASSIFY_METHOD_NAME, {"inputs": examples}, {"classes": classes, "scores": scores})
