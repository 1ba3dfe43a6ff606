"""Converts between a client's TensorProtos and arrays. With NumPy alone: TensorFlow aborts on some messages."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from .. import errors
from ..core import dtypes, shapes
from ..core.arrays import Array
from ..core.dtypes import DType
from ..core.graph.operation import Output
from ..core.native.protos import Message
from ..models.signature import Signature

STRING_BYTES = 32  # what a string takes besides its text, in an array and in a tensor
MAX_RANK = 32  # NumPy 1's

# The field that lists the values of a dtype, and the type of its items.
_FIELDS = {
    "float32": ("float_val", "f4"),
    "float64": ("double_val", "f8"),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
    "float16": ("half_val", "i4"),
    "bfloat16": ("half_val", "i4"),
    "int64": ("int64_val", "i8"),
    "uint32": ("uint32_val", "u4"),
    "uint64": ("uint64_val", "u8"),
    "bool": ("bool_val", "?"),
}
_OTHER_INTEGERS = ("int_val", "i4")


def require_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise errors.InvalidArgumentError(f"The inputs would take {size} bytes, and the limit is {max_bytes}")


def decode_inputs(signature: Signature, tensors: Mapping[str, Message], max_bytes: int) -> dict[str, Array]:
    """The arrays for the `inputs` of a PredictRequest. None is made until all are known to fit in `max_bytes`."""
    declared, size = [], 0
    for key in tensors:
        if key not in signature.inputs:
            raise errors.InvalidArgumentError(f"There is no input {key!r:.200} in {signature!r}")
        tensor, dtype = tensors[key], dense_dtype(signature.inputs[key], key)
        if tensor.dtype != dtype.enum:
            given = next((other.name for other in dtypes.all_dtypes() if other.enum == tensor.dtype), tensor.dtype)
            raise errors.InvalidArgumentError(f"The input {key!r} takes {dtype.name}, not {given}")
        shape = _shape(tensor.tensor_shape, key)
        # An empty tensor's other sizes count too: a sum over its empty axis has them all.
        count = math.prod(filter(None, shape))
        size += count * (STRING_BYTES if dtype is dtypes.string else dtype.size)
        if dtype is dtypes.string and (strings := tensor.string_val):
            size += max(count - len(strings), 0) * len(strings[-1])
        declared.append((key, tensor, dtype, shape))
    require_size(size, max_bytes)
    arrays = {}
    for key, tensor, dtype, shape in sorted(declared):  # a map's order varies, and a signature prepares each anew
        try:
            arrays[key] = _values(tensor, dtype, math.prod(shape)).reshape(shape)
        except ValueError as error:
            raise errors.InvalidArgumentError(f"The input {key!r} of the shape {shape} is malformed: {error}") from None
    return arrays


def dense_dtype(edges: object, key: str) -> DType:
    """The dtype of an input or output, which must be one that a TensorProto can carry."""
    if not isinstance(edges, Output) or edges.dtype.is_opaque:
        raise errors.InvalidArgumentError(f"{key!r} is sparse, ragged or a handle, and only dense tensors can be sent")
    return edges.dtype


def _shape(proto: Message, key: str) -> list[int]:
    if len(proto.dim) > MAX_RANK:
        raise errors.InvalidArgumentError(f"The input {key!r} has {len(proto.dim)} axes, and the limit is {MAX_RANK}")
    shape = [dim.size for dim in proto.dim]
    if proto.unknown_rank or min(shape, default=0) < 0:
        raise errors.InvalidArgumentError(f"The input {key!r} needs a fully known shape, not {shape or 'any rank'}")
    return shape


def _values(tensor: Message, dtype: DType, count: int) -> Array:
    """`count` values in a row. The last one listed fills what remains, and zeros do if none is listed."""
    if content := tensor.tensor_content:
        if dtype is dtypes.string:
            return _packed_strings(content, count)
        if len(content) != count * dtype.size:
            raise ValueError(f"its tensor_content has {len(content)} bytes, not {count * dtype.size}")
        # A bool whose byte is above 1 would be neither true nor false to the kernels.
        return np.frombuffer(content, np.uint8) != 0 if dtype.is_bool else np.frombuffer(content, dtype.numpy)
    listed = _listed(tensor, dtype, count)
    if len(listed) == count:
        return listed
    filler = listed[-1] if len(listed) else b"" if dtype is dtypes.string else 0
    values = np.empty(count, dtype.numpy)
    values[: len(listed)] = listed
    values[len(listed) :].fill(filler)
    return values


def _listed(tensor: Message, dtype: DType, count: int) -> Array:
    """Values past `count` are dropped, as TensorFlow drops them."""
    if dtype is dtypes.string:
        return np.array(tensor.string_val[:count], object)
    if _is_small_float(dtype):
        return np.frombuffer(tensor.float8_val[:count], dtype.numpy)
    field, item_type = _FIELDS.get(dtype.name, _OTHER_INTEGERS)
    items = np.array(getattr(tensor, field), item_type)
    if field == "half_val":  # which holds bit patterns
        items = items.astype(np.uint16)
    if dtype.is_complex and len(items) % 2:
        raise ValueError("its last value has no imaginary part")
    return (items.astype(dtype.numpy) if field == "int_val" else items.view(dtype.numpy))[:count]


def _packed_strings(content: bytes, count: int) -> Array:
    """The content is each string's length as a varint, and then the strings."""
    octets = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(octets[: 5 * count] < 0x80)[:count] + 1
    widths = np.diff(ends, prepend=0)
    if not count or len(ends) < count or widths.max() > 5:
        raise ValueError(f"its tensor_content does not begin with {count} lengths")
    lengths = np.zeros(count, np.int64)
    for place in range(1, widths.max() + 1):
        lengths = np.where(widths >= place, lengths << 7 | octets[np.maximum(ends - place, 0)] & 0x7F, lengths)
    stops = ends[-1] + np.cumsum(lengths)
    if stops[-1] != len(content):
        raise ValueError(f"its tensor_content has {len(content)} bytes, not {stops[-1]}")
    return np.fromiter(map(content.__getitem__, map(slice, stops - lengths, stops)), object, count)


def encode(tensor: Message, value: Array | np.generic | bytes, dtype: DType) -> None:
    """Fills an empty TensorProto. The values go in the field for their dtype, where clients look for them."""
    array = np.asarray(value, dtype.numpy)
    tensor.dtype = dtype.enum
    shapes.fill_proto(tensor.tensor_shape, array.shape)
    values = array.ravel()
    field, item_type = _FIELDS.get(dtype.name, _OTHER_INTEGERS)
    if dtype is dtypes.string:
        tensor.string_val.extend(values.tolist())
    elif _is_small_float(dtype):
        tensor.float8_val = values.tobytes()
    elif item_type[0] == "f":
        # On the wire, a list of floats is their bytes. This is many times quicker than adding them one by one.
        tag = tensor.DESCRIPTOR.fields_by_name[field].number << 3 | 2
        tensor.MergeFromString(b"".join((_varint(tag), _varint(values.nbytes), values.data)))
    else:
        getattr(tensor, field).extend((values.view(np.uint16) if field == "half_val" else values).tolist())


def _is_small_float(dtype: DType) -> bool:
    return dtype.is_floating and dtype.size == 1


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
