"""Named values in a .npz file that needs no pickle.

A sparse or ragged value is an array for each part: `KEY.indices`, `KEY.row_splits`, and so on. Strings have a fixed
width, which cannot tell padding from a final NUL, so strings that end in one come with `KEY.lengths`.
"""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import read_array, write_array

from ..core import dtypes
from ..core.arrays import Array
from ..core.composite_values import RaggedValue, SparseValue


def dense_parts(key: str, value: object) -> Iterator[tuple[str, Array]]:
    """A result's arrays, by name. That of an op without outputs has none."""
    if isinstance(value, tuple):
        for name, part in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from dense_parts(f"{key}.{name}", part)
    elif value is not None:
        yield key, np.asarray(value, object if isinstance(value, bytes) else None)


def _storable(key: str, array: Array) -> Iterator[tuple[str, Array]]:
    if array.dtype == object:
        yield key, array.astype(bytes)
        if any(item.endswith(b"\0") for item in array.flat):
            yield f"{key}.lengths", np.array([len(item) for item in array.flat], np.int64).reshape(array.shape)
    elif array.dtype.isbuiltin == 2:  # the format has no name for bfloat16 and the like; the wider type is exact
        yield key, array.astype(np.float32 if dtypes.from_numpy(array.dtype).is_floating else np.int8)
    else:
        yield key, array


def write_archive(file: BinaryIO, values: Mapping[str, object]) -> None:
    # np.savez would take the keys "file" and "allow_pickle" for its own arguments.
    with zipfile.ZipFile(file, "w") as archive:
        parts = [part for key, value in values.items() for part in dense_parts(key, value)]
        for name, array in (stored for part in parts for stored in _storable(*part)):
            if "\0" in name or f"{name}.npy" in archive.namelist():
                raise ValueError(f"An archive cannot give each result its own name ({name!r}): choose with --fetch")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)


def read_archive(file: BinaryIO) -> dict[str, Any]:
    values: dict[str, Any] = {}
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                values[name.removesuffix(".npy")] = read_array(member, allow_pickle=False)
    for name in sorted(values, key=lambda name: (not name.endswith(".lengths"), -name.count("."))):
        key, _, part = name.rpartition(".")
        if part == "lengths" and key in values and values[key].dtype.kind == "S":
            values[key] = _with_lengths(values[key], values.pop(name))
        for kind in SparseValue, RaggedValue:
            if key not in values and all(f"{key}.{field}" in values for field in kind._fields):
                values[key] = kind(*[values.pop(f"{key}.{field}") for field in kind._fields])
    return values


def _with_lengths(strings: Array, lengths: Array) -> Array:
    items = [item.ljust(length, b"\0") for item, length in zip(strings.flat, lengths.flat, strict=True)]
    return np.array(items, object).reshape(strings.shape)
