"""Converts attribute values between Python and AttrValue messages."""

from __future__ import annotations

import operator
import os
import reprlib
import struct
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ... import errors
from .. import dtypes, shapes
from ..arrays import Array, as_array
from ..native import protos
from ..native.protos import Message

Attrs: TypeAlias = Mapping[str, Any]  # by name; the op's definition says what type each value has

_FIELDS = {
    "string": "s",
    "int": "i",
    "float": "f",
    "bool": "b",
    "type": "type",
    "shape": "shape",
    "tensor": "tensor",
    "func": "func",
}
_EQUAL_IF_SAME = frozenset({type(None), bool, int, str, bytes, dtypes.DType, type})
_INT = frozenset({int})


def element_kind(kind: str) -> str:
    return kind.removeprefix("list(").removesuffix(")")


def _is_tensor(value: object) -> bool:
    return getattr(type(value), "is_tensor", False)


def guess_kind(value: object) -> str:
    """The kind of a private attribute (`_name`), which no OpDef declares."""
    if isinstance(value, list | tuple):
        return f"list({element_kind(guess_kind(value[0])) if value else 'int'})"
    if _is_tensor(value):
        return "tensor"
    kinds = {bool: "bool", int: "int", float: "float", dtypes.DType: "type"}
    return next((kind for python_type, kind in kinds.items() if isinstance(value, python_type)), "string")


def _plain(kind: str, value: Any) -> Any:
    if kind == "string":
        value = os.fspath(value)
        return value.encode() if isinstance(value, str) else value
    if kind == "int":
        return operator.index(value)
    if kind == "type":
        return dtypes.as_dtype(value).enum
    if isinstance(value, str | bytes) or (kind == "bool" and value not in (True, False)):
        raise TypeError("it is of another type")
    return bool(value) if kind == "bool" else float(value)


def _fill(message: Message, kind: str, value: Any) -> None:
    if kind == "shape":
        shapes.fill_proto(message, shapes.as_shape(value))
    elif hasattr(value, "SerializeToString"):
        message.CopyFrom(protos.coerce(type(message), value))
    elif kind == "func":
        message.name = value if isinstance(value, str) else getattr(value, "name", value)
    else:
        array, dtype = (value.borrowed_array(), value.dtype) if _is_tensor(value) else as_array(value)
        fill_tensor(message, array, dtype)


def fill_tensor(message: Message, array: Array, dtype: dtypes.DType) -> None:
    """Makes an empty TensorProto hold an array that `as_array` returned."""
    message.dtype = dtype.enum
    shapes.fill_proto(message.tensor_shape, array.shape)
    if dtype is dtypes.string:
        message.string_val.extend(array.flat)
    else:
        message.tensor_content = array.tobytes()


def encode(kind: str, value: Any, label: str) -> Message:
    """An AttrValue of the OpDef's `kind`. `label` names the attribute in errors."""
    if isinstance(value, protos.AttrValue):
        return value
    message = protos.AttrValue()
    element = element_kind(kind)
    field, nested = _FIELDS[element], element in ("shape", "tensor", "func")
    try:
        if element == kind and nested:
            _fill(getattr(message, field), kind, value)
        elif element == kind:
            setattr(message, field, _plain(kind, value))
        elif isinstance(value, str | bytes) or not isinstance(value, Iterable):
            raise TypeError("it is not a list")
        else:
            message.list.SetInParent()
            for item in value:
                if nested:
                    _fill(getattr(message.list, field).add(), element, item)
                else:
                    getattr(message.list, field).append(_plain(element, item))
    except (TypeError, ValueError) as error:
        raise errors.reworded(error, f"{label} takes {kind}, not {reprlib.repr(value)}: {error}") from None
    return message


def _decode_element(field: str, value: Any) -> Any:
    if field == "type":
        return dtypes.from_enum(value)
    return shapes.from_proto(value) if field == "shape" else value


def decode(message: Message) -> Any:
    """The Python value: bytes for a string, a DType, a shape tuple, or the message of a function or tensor."""
    field = message.WhichOneof("value")
    if field != "list":
        return field and _decode_element(field, getattr(message, field))
    return [_decode_element(kind.name, item) for kind, items in message.list.ListFields() for item in items]


def pack(name: str, message: Message) -> bytes:
    """One attribute as the call layer reads it."""
    data = message.SerializeToString()
    return b"%b\0%b%b" % (name.encode(), struct.pack("I", len(data)), data)


def add_to_key(attrs: Attrs, key: list[Any]) -> bool:
    """Extends a cache's key, which is then equal only for attributes that mean the same. False if one can change."""
    for name, value in attrs.items():
        kind = type(value)  # 1, 1.0 and True are equal
        if kind in _EQUAL_IF_SAME or (kind is float and value) or (value := _frozen(value)) is not None:
            key += name, kind, value
        else:
            return False
    return True


def _frozen(value: Any, depth_left: int = 2) -> Any:
    """What tells a value from others of its type, or None if it can change."""
    if isinstance(value, shapes.CheckedShape):
        return (value.static,)
    if isinstance(value, (list, tuple)):
        if _INT.issuperset(map(type, value)):
            return tuple(value)
        items = [_frozen(item, depth_left - 1) if depth_left else None for item in value]
        return None if None in items else (*items, *map(type, value))
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if type(value) is float:
        return repr(value)  # 0.0 equals -0.0
    return (value,) if type(value) in _EQUAL_IF_SAME or isinstance(value, np.dtype) else None
