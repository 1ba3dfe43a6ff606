"""The row and column forms of `:predict`: from JSON to a signature's inputs, and from its outputs back."""

from __future__ import annotations

import base64
import binascii
import itertools
import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from .. import errors
from ..core.arrays import Array
from ..core.dtypes import DType
from ..models.signature import Signature
from .batching import Arrays
from .grpc_tensors import MAX_RANK, STRING_BYTES, dense_dtype
from .json_documents import Json, LongList, TooLargeError, in_steps, read, read_numbers, refuse

_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_TYPE_NAMES = {type(None): "Null", dict: "Object", list: "Array", LongList: "Array", str: "String"}
_NUMBERS, _INTEGERS, _BOOLEANS, _LISTS = {int, float}, {int}, {bool}, {list}


def read_inputs(document: dict[str, Json], signature: Signature, most_bytes: int) -> Arrays:
    if "instances" in document:
        if "inputs" in document:
            refuse(document, "Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist")
        columns = _columns_of_rows(document, signature)
    elif "inputs" in document:
        columns = _columns(document["inputs"], signature)
    else:
        raise errors.InvalidArgumentError("Missing 'inputs' or 'instances' key")
    arrays = {}
    with np.errstate(over="ignore"):  # too large a number becomes infinite, as in a cast
        for name, value in columns.items():
            try:
                array = arrays[name] = _array(value, dense_dtype(signature.inputs[name], name), most_bytes)
            except errors.InvalidArgumentError as error:
                raise errors.InvalidArgumentError(f"Failed to process input: {name}. Error: {error.message}") from None
            most_bytes -= array.nbytes
    return arrays


def _is_named(value: Json) -> bool:
    return type(value) is dict and not is_base64(value)


def _only_input(signature: Signature, key: str, expected: str) -> str:
    if len(signature.inputs) != 1:
        raise errors.InvalidArgumentError(
            f"{key} is a plain value or list, but expecting {expected} as the signature's inputs are: "
            f"{', '.join(signature.inputs) or 'none'}"
        )
    return next(iter(signature.inputs))


def _columns_of_rows(document: dict[str, Json], signature: Signature) -> dict[str, Json]:
    rows = document["instances"]
    if type(rows) not in (list, LongList):
        refuse(document, "Expecting 'instances' to be an list/array")
    if not rows:
        refuse(document, "No values in 'instances' array")
    if type(rows) is LongList or not _is_named(rows[0]):
        if type(rows) is list and dict in set(map(type, rows)) and any(map(_is_named, rows)):
            raise errors.InvalidArgumentError("Expecting value/list but got object in input list")
        return {_only_input(signature, "instances", "list of objects"): rows}
    names = rows[0].keys()
    for name in names - signature.inputs.keys():
        raise errors.InvalidArgumentError(f"JSON object: does not have named input: {name[:256]!r}")
    expected = names | (signature.inputs.keys() - signature.defaults.keys())
    for index, row in enumerate(rows):
        if type(row) is not dict:
            raise errors.InvalidArgumentError(f"Expecting object but got list at item {index} of input list")
        if row.keys() != expected:
            refuse(row, f"(element {index} of 'instances' list) keys must be equal to: {','.join(sorted(expected))}")
    return {name: [row[name] for row in rows] for name in signature.inputs if name in names}


def _columns(inputs: Json, signature: Signature) -> dict[str, Json]:
    if not _is_named(inputs):
        return {_only_input(signature, "inputs", "an object"): inputs}
    for name in signature.inputs:
        if name not in inputs and name not in signature.defaults:
            raise errors.InvalidArgumentError(f"Missing named input: {name} in 'inputs' object.")
    return {name: inputs[name] for name in signature.inputs if name in inputs}


def _array(value: Json, dtype: DType, most_bytes: int) -> Array:
    """Flattens one level at a time, since NumPy alone would take True or "1" for a number."""
    shape: list[int] = []
    while type(value) is list and len(value) == 1:
        shape.append(1)
        value = value[0]
    if type(value) is LongList and not shape:
        return _long_array(value, dtype, most_bytes)
    if len(shape) < MAX_RANK and most_bytes >= STRING_BYTES:  # one value for each of many features is the usual request
        if type(value) is float and dtype.is_floating:
            return np.array(value, dtype.numpy, ndmin=len(shape))
        if type(value) is str and dtype.name == "string":
            return np.array(read_bytes(value), object, ndmin=len(shape))
    items, types = [value], {type(value)}
    while types == _LISTS:
        shape.append(len(items[0]))
        if len(items) == 1:
            items = items[0]
        elif len(sizes := set(map(len, items))) == 1:
            items = list(itertools.chain.from_iterable(items))
        else:
            other = min(sizes - {shape[-1]})
            raise errors.InvalidArgumentError(f"Expecting tensor size: {shape[-1]} but got: {other} in another list")
        types = set(map(type, items))
    if LongList in types:
        rows = [_array(item, dtype, most_bytes // len(items)) for item in items]
        for row in rows:
            if row.shape != rows[0].shape:
                raise errors.InvalidArgumentError(f"Expecting shape {list(rows[0].shape)} but got: {list(row.shape)}")
        return _reshaped(np.concatenate(rows), [*shape, *rows[0].shape])
    if list in types:
        refuse(next(item for item in items if type(item) is not list), "is beside a list. Expecting shapes to agree")
    _check_size(len(items), dtype, most_bytes)
    return _reshaped(_flat_array(items, types, dtype), shape)


def _long_array(value: LongList, dtype: DType, most_bytes: int) -> Array:
    shape = value.shape()
    size = math.prod(shape)
    _check_size(size, dtype, most_bytes)
    array, filled = np.empty(size, dtype.numpy), 0
    for piece in value.pieces():
        numbers = read_numbers(piece, dtype.is_floating) if dtype.is_floating or dtype.is_integer else None
        if numbers is None or (dtype.is_integer and numbers.size and not _fits(numbers.min(), numbers.max(), dtype)):
            items = read(piece)
            for _ in shape[1:]:
                items = list(itertools.chain.from_iterable(items))
            numbers = _flat_array(items, set(map(type, items)), dtype)
        array[filled : filled + numbers.size] = numbers
        filled += numbers.size
    if filled == 0 and shape[-1] == 1:  # an empty list has as few commas as a list of one
        return _reshaped(array[:0], [*shape[:-1], 0])
    if filled != size:
        raise errors.InvalidArgumentError(f"Expecting tensor size: {size} but got: {filled}")
    return _reshaped(array, list(shape))


def _reshaped(array: Array, shape: list[int]) -> Array:
    try:
        return array.reshape(shape)
    except ValueError as error:  # more dimensions than NumPy has
        raise errors.InvalidArgumentError(str(error)) from None


def _check_size(count: int, dtype: DType, most_bytes: int) -> None:
    if count * (STRING_BYTES if dtype.name == "string" else dtype.numpy.itemsize) > most_bytes:
        raise TooLargeError("The request's tensors are larger than the limit")


def _fits(lowest: int, highest: int, dtype: DType) -> bool:
    return dtype.min <= int(lowest) and int(highest) <= dtype.max


def _flat_array(items: list[Json], types: set[type], dtype: DType) -> Array:
    if dtype.is_floating:
        allowed: set[Any] = _NUMBERS
    elif dtype.is_integer:
        allowed = _INTEGERS
        if types == _INTEGERS and not _fits(min(items), max(items), dtype):
            _refuse_type(min(items) if min(items) < dtype.min else max(items), dtype)
    elif dtype.is_bool:
        allowed = _BOOLEANS
    elif dtype.name == "string":
        return np.array([read_bytes(item) for item in items], object)
    else:
        raise errors.UnimplementedError(f"Conversion of JSON values to type: {dtype.name}")
    if not types <= allowed:
        _refuse_type(next(item for item in items if type(item) not in allowed), dtype)
    try:
        return np.array(items, dtype.numpy)
    except (OverflowError, TypeError):  # an integer that no float holds
        _refuse_type(max(items, key=abs), dtype)


def _refuse_type(value: Json, dtype: DType) -> NoReturn:
    refuse(value, f"Type: {type_name(value)} is not of expected type: {dtype.name}")


def type_name(value: Json) -> str:
    return str(value) if type(value) is bool else _TYPE_NAMES.get(type(value), "Number")


def is_base64(value: dict[str, Json]) -> bool:
    return len(value) == 1 and type(value.get("b64")) is str


def read_bytes(value: Json) -> bytes:
    """From a string, or from {"b64": ...} in either alphabet, with or without padding and line breaks."""
    try:
        if type(value) is str:
            return value.encode()
        if type(value) is not dict:
            refuse(value, f"Type: {type_name(value)} is not of expected type: string")
        if not is_base64(value):
            refuse(value, "not formatted correctly for base64 data")
        text = value["b64"].encode().translate(_URL_SAFE, b" \t\r\n")
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except UnicodeEncodeError:
        refuse(value, "has half of a surrogate pair")
    except binascii.Error:
        raise errors.InvalidArgumentError("Unable to base64 decode") from None


def outputs_in_columns(outputs: Mapping[str, Array]) -> Json:
    columns = {name: _whole(_column(name, value)) for name, value in outputs.items()}
    return next(iter(columns.values())) if len(columns) == 1 else columns


def outputs_in_rows(outputs: Mapping[str, Array]) -> Json:
    columns = {name: _column(name, value) for name, value in outputs.items()}
    rows = None
    for name, value in outputs.items():
        if not (shape := value.shape):
            raise errors.InvalidArgumentError(f"Tensor name: {name} has no shape information: ask with 'inputs'")
        if rows not in (None, shape[0]):
            raise errors.InvalidArgumentError(
                f"Tensor name: {name} has inconsistent batch size: {shape[0]} expecting: {rows}"
            )
        rows = shape[0]
    if len(columns) == 1:
        return _whole(columns[name])
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _whole(column: Json) -> Json:
    return in_steps(column) if type(column) is np.ndarray else column


def _column(name: str, value: Array) -> Json:
    if not isinstance(value, np.ndarray):
        raise errors.InvalidArgumentError(f"JSON has no form for the sparse or ragged output {name}")
    array = np.asarray(value, order="C")
    if array.dtype.kind == "O":
        spell = _base64 if name.endswith("_bytes") else spell_bytes
        return np.array([spell(item) for item in array.flat], object).reshape(array.shape).tolist()
    if array.dtype.kind == "c":
        raise errors.InvalidArgumentError(f"Failed to write JSON value for tensor type: {array.dtype}")
    if array.dtype.kind not in "biu" and array.itemsize < 4:  # half, bfloat16 and narrower types
        array = array.astype(np.float32)
    return array if array.ndim else array[()]


def spell_bytes(value: bytes) -> Json:
    """A JSON string cannot hold what is not UTF-8."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _base64(value)


def _base64(value: bytes) -> Json:
    return {"b64": base64.b64encode(value).decode()}
