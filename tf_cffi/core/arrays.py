"""Turns Python and NumPy values into arrays of a TensorFlow dtype, refusing whatever would lose information."""

from __future__ import annotations

import collections
import functools
import operator
import reprlib
import struct
from typing import Any, TypeAlias

import numpy as np

from . import dtypes
from .dtypes import DType
from .shapes import CheckedShape, is_known

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

FLOAT32_MAX = float(np.finfo(np.float32).max)
_SEQUENCES = frozenset({list, tuple})
_PYTHON_VALUES = (int, float, complex, list, tuple, range, collections.deque)
_NATURAL: dict[type, DType] = {float: dtypes.float32, int: dtypes.int32, str: dtypes.string}
_CODES = {dtypes.float32: "f", dtypes.float64: "d", dtypes.int32: "i", dtypes.int64: "q"}


def as_array(value: Any, dtype: DType | None = None, keeps_text: bool = False) -> tuple[Array, DType]:
    """A C-contiguous, native-endian array of `value`, which may share its memory. Strings come as an object array.

    Without a dtype, NumPy values keep theirs, Python ints become int32 (int64 if they need it) and floats float32.
    Strings are bytes, unless `keeps_text` leaves a list's to the call layer, which encodes them as it copies.
    """
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind in "biufc" and value.flags.c_contiguous:
        own = dtypes.from_numpy(value.dtype)
        if (dtype is None or dtype is own) and value.dtype is own.numpy:
            return value, own
    if kind is float and (dtype is None or dtype is dtypes.float32) and -FLOAT32_MAX <= value <= FLOAT32_MAX:
        return np.array(value, np.float32), dtypes.float32
    if kind is int and (dtype is None or dtype is dtypes.int32) and -(2**31) <= value < 2**31:
        return np.array(value, np.int32), dtypes.int32

    if isinstance(value, CheckedShape):
        if not is_known(value.static):
            raise ValueError(f"Cannot make a tensor of the shape {value}, which is not fully known: use `tf.shape`")
        sizes = np.array(value.static, np.int64)
        return as_array(sizes, dtype or _default_dtype(sizes))
    leaf = first_leaf(value)
    if isinstance(leaf, (list, tuple)) and leaf:  # NumPy would try each of the paths, of which there may be 2**64
        raise ValueError("The value is not rectangular: its lists are nested more than 64 deep, or contain themselves")
    if kind in _SEQUENCES and (packed := _packed(value, type(leaf), dtype, keeps_text)):
        return packed
    if isinstance(leaf, np.ndarray) and _has_masked_elements(value):
        raise TypeError("A tensor has no mask: give the masked elements a value with `array.filled(value)`")
    if dtype is dtypes.string or (dtype is None and isinstance(leaf, bytes | str)):
        return _strings(value), dtypes.string
    array = _numbers(value)
    is_list = isinstance(value, list | tuple)
    is_mixed = is_list or (kind is np.ndarray and value.dtype.kind == "O")
    if is_mixed and array.dtype == np.float64 and array.size and abs(array).max() >= 2**53:
        array = _exact(value, array, dtype)
    if dtype is None:
        if array.dtype.kind in "SUOT":
            return _strings(value), dtypes.string
        first = getattr(leaf, "dtype", array.dtype)
        if isinstance(first, DType):
            dtype = first if first.numpy == array.dtype else dtypes.from_numpy(array.dtype)
        else:
            # NumPy widens a list to 64 bits where the first item did not ask for it, and its ints always have them.
            is_widened = is_list and (array.dtype == np.int64 or array.dtype != first)
            dtype = dtypes.from_numpy(array.dtype) if has_dtype(leaf) and not is_widened else _default_dtype(array)
    if array.dtype.names:
        array = array[array.dtype.names[0]]
    if array.dtype != dtype.numpy:
        array = _cast(array, dtype)
    return (array if array.flags.c_contiguous else array.copy()), dtype


def forced(value: Any, dtype: DType | None) -> Any:
    """For a value that `as_array` refuses: the array that TensorFlow 1 made of it at any loss, or else the value."""
    if dtype is None or not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
        return value
    is_numpy = isinstance(value, np.ndarray | np.generic)
    if not is_numpy and (dtype.is_bool or type(first_leaf(value)) not in (int, float)):
        return value
    array = np.asanyarray(value)
    if array.dtype.kind not in ("biuf" if is_numpy or dtype.is_floating else "iu"):
        return value
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy)


def _packed(values: Any, kind: type, dtype: DType | None, keeps_text: bool) -> tuple[Array, DType] | None:
    """Lists of Python's own numbers or text, several times faster than NumPy reads them. None for anything odd."""
    dtype = dtype or _NATURAL.get(kind)
    if kind not in _NATURAL or dtype is None:
        return None
    shape = [len(values)]
    while type(values[0]) in _SEQUENCES:
        if not _SEQUENCES.issuperset(map(type, values)) or len(set(map(len, values))) > 1:
            return None
        shape.append(len(values[0]))
        values = functools.reduce(operator.iadd, values, [])
    try:
        if dtype is dtypes.string and keeps_text:
            "".join(values).encode()  # raises unless all are valid text
            return np.fromiter(values, object, len(values)).reshape(shape), dtype
        # As floats, `struct` would also take NumPy's complex numbers.
        if dtype not in _CODES or (dtype.is_floating and not _are_real(values)):
            return None
        array: Any = np.empty(shape, dtype.numpy)
        struct.Struct(f"={len(values)}{_CODES[dtype]}").pack_into(array, 0, *values)
    except (struct.error, OverflowError, TypeError, ValueError):
        return None
    return array, dtype


def _are_real(values: list[Any]) -> bool:
    return operator.countOf(map(type, values), float) == len(values) or {int, float}.issuperset(map(type, values))


def first_leaf(value: Any) -> Any:
    for _ in range(64):  # NumPy's deepest nesting; a list may contain itself
        if not (isinstance(value, (list, tuple)) and value):
            break
        value = value[0]
    return value


def has_dtype(leaf: Any) -> bool:
    """Whether a value brings its own dtype, as opposed to a Python number that takes the one asked for."""
    return not isinstance(leaf, _PYTHON_VALUES) or isinstance(leaf, np.generic)


def _has_masked_elements(value: Any, depth_left: int = 8) -> bool:
    if isinstance(value, (list, tuple)):
        return depth_left > 0 and any(_has_masked_elements(item, depth_left - 1) for item in value)
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.count_nonzero(value.mask))


def _numbers(value: Any) -> Array:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{reprlib.repr(value)} is not rectangular") from error
    if len(array.dtype.names or ()) > 1:
        raise TypeError(
            f"A tensor cannot hold the named fields {array.dtype.names}: pick one, or make them columns with "
            "numpy.lib.recfunctions.structured_to_unstructured"
        )
    if array.dtype.kind == "O" and array.size and not isinstance(array.flat[0], bytes | str):
        array = np.asarray(array.tolist())
        if array.dtype.kind == "O":
            if any(item is None for item in array.flat):
                raise TypeError(f"Cannot make a tensor of {reprlib.repr(value)}: None is not a number or a string")
            raise TypeError(f"Cannot make a tensor of {reprlib.repr(value)}: it needs 64-bit numbers or strings")
    return array


def _exact(value: Any, rounded: Array, dtype: DType | None) -> Array:
    """NumPy makes floats of a list that mixes large integers with floats or with small ones."""
    items = np.asarray(value, object).ravel().tolist()
    wanted = dtype.is_integer if dtype else all(isinstance(item, int | np.integer) for item in items)
    if not (wanted and np.isfinite(rounded).all() and np.array_equal(np.trunc(rounded), rounded)):
        return rounded
    integers = [int(item) for item in items]
    try:
        return np.array(integers, np.int64 if min(integers) < 0 else np.uint64).reshape(rounded.shape)
    except OverflowError:
        raise TypeError(f"The value {reprlib.repr(value)} does not fit any integer dtype without loss") from None


def _default_dtype(array: Array) -> DType:
    if array.dtype == np.float64:
        return dtypes.float32
    if array.dtype == np.int64 and _in_range(array, dtypes.int32):
        return dtypes.int32
    return dtypes.from_numpy(array.dtype)


def _in_range(array: Array, dtype: DType) -> bool:
    # Python compares ints with floats exactly, which NumPy does not at 64 bits.
    return not array.size or (dtype.min <= array.min().item() and array.max().item() <= dtype.max)


def _cast(array: Array, dtype: DType) -> Array:
    source = dtypes.from_numpy(array.dtype)
    if not array.size:
        return np.empty(array.shape, dtype.numpy)
    if source is dtypes.string or (source.is_complex and not dtype.is_complex):
        raise TypeError(f"Cannot convert {source.name} values to {dtype.name}")
    if source is dtype or source.is_bool:
        return array.astype(dtype.numpy, order="C")
    if array.dtype.kind == "V" or (source.is_floating and source.size == 1):  # ml_dtypes lack most direct casts
        array = array.astype(np.float32)
    if dtype.is_floating or dtype.is_complex:
        with np.errstate(over="ignore", invalid="ignore"):
            result = array.astype(dtype.numpy, order="C")
        finite = np.isfinite(result)
        fits = finite.all() or np.array_equal(finite, np.isfinite(array))
    elif dtype.is_bool:
        result = array.astype(bool, order="C")
        fits = np.array_equal(result, array)
    elif fits := _in_range(array, dtype):
        result = array.astype(dtype.numpy, order="C")
        fits = source.is_integer or np.array_equal(np.trunc(array), array)
    if not fits:
        shown = np.array2string(array, threshold=6, edgeitems=2, separator=", ").replace("\n", "")
        raise TypeError(f"The value {shown} does not fit {dtype.name} without loss")
    return result


def _strings(value: Any) -> Array:
    array = np.asarray(value, dtype=object, order="C")  # a fixed-width dtype would drop trailing NULs
    kinds = set(map(type, array.flat))
    if kinds <= {bytes}:
        return array
    encoded = np.empty(array.shape, object)
    encoded.reshape(-1)[:] = [*map(str.encode if kinds == {str} else _encode, array.flat)]
    return encoded


def _encode(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return bytes(item)
    if isinstance(item, list | tuple):
        raise ValueError("The nested lists of strings are not rectangular")
    if hasattr(item, "__array__") and (scalar := np.asarray(item)).shape == () and scalar.dtype.kind in "SUO":
        return _encode(scalar.item())
    raise TypeError(f"A string tensor holds bytes or str, not {type(item).__name__} ({reprlib.repr(item)})")
