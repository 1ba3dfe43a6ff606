"""The `examples` and `context` of `:classify` and `:regress`, as serialized `tf.Example`s."""

from __future__ import annotations

from .. import errors
from ..core.native.protos import Message
from . import examples, messages
from .json_documents import Json, refuse
from .json_tensors import is_base64, read_bytes, type_name

_KINDS = {bool: "int64", int: "int64", float: "float", str: "bytes", dict: "bytes"}


def read_examples(document: dict[str, Json], most_bytes: int) -> list[bytes]:
    if "examples" not in document:
        refuse(document, "key 'examples' is expected and was not found")
    if type(document["examples"]) is not list:
        refuse(document, "Expecting 'examples' value to be an list/array")
    if not document["examples"]:
        refuse(document, "'examples' value is an empty array")
    message = messages.Input()
    _fill(message.example_list_with_context.context, document.get("context", {}))
    for features in document["examples"]:
        _fill(message.example_list_with_context.examples.add(), features)
    return examples.serialized(message, most_bytes)


def _fill(example: Message, features: Json) -> None:
    """A feature's type comes from how its values are written: 1 and true are int64, and 1.0 is a float."""
    if type(features) is not dict:
        raise errors.InvalidArgumentError(f"Example must be JSON object but got JSON {type_name(features)}")
    for name, content in features.items():
        feature = example.features.feature[read_bytes(name)]
        values = content if type(content) is list else [content]
        if not values:
            continue
        kind = _KINDS.get(type(values[0]))
        for value in values:
            if type(value) not in _KINDS or (type(value) is dict and not is_base64(value)):
                raise errors.InvalidArgumentError(
                    f"Feature: {name:.200} has element with unexpected JSON type: {type_name(value)}"
                )
            if _KINDS[type(value)] != kind:
                raise errors.InvalidArgumentError(
                    f"Unexpected element type in feature: {name:.200} expecting type: {kind}"
                )
        if kind == "bytes":
            feature.bytes_list.value.extend(map(read_bytes, values))
        elif kind == "float":
            feature.float_list.value.extend(values)
        elif min(values) >= -(2**63) and max(values) < 2**63:
            feature.int64_list.value.extend(map(int, values))
        else:
            raise errors.InvalidArgumentError(f"Feature: {name:.200} has an element that no int64 holds")
