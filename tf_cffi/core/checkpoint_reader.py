"""Reads the tensors of a checkpoint without a graph."""

from __future__ import annotations

import difflib
import os
import threading
from typing import Any

from .. import errors
from . import buffers, dtypes
from .dtypes import DType
from .native import protos
from .native.bindings import checked, ffi, lib, own


class CheckpointReader:
    """`tf.train.load_checkpoint` makes one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # the reader has one position in its files

    def turn_to(self, pattern: str) -> None:
        """Opens the checkpoint whose prefix matches `pattern`."""
        reader = own(checked(lib.TF_NewCheckpointReader, os.fsencode(pattern)), lib.TF_DeleteCheckpointReader)
        entries: dict[str, tuple[int, list[int]]] = {}
        entry = ffi.new("tfc_value*")
        dims = entry.dims
        for index in range(lib.TF_CheckpointReaderSize(reader)):
            if key := lib.tfc_checkpoint_entry(reader, index, entry):
                name = ffi.string(key).decode("utf-8", "surrogateescape")
                entries[name] = entry.dtype, ffi.unpack(dims, entry.rank)
        self.native, self._entries = reader, entries

    def has_tensor(self, name: str) -> bool:
        return name in self._entries

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: shape.copy() for name, (_, shape) in self._entries.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: dtypes.from_enum(enum) for name, (enum, _) in self._entries.items()}

    def debug_string(self) -> bytes:
        """A line for each tensor, such as `w (DT_FLOAT) [2,3]`."""
        types = protos.POOL.FindEnumTypeByName("tensorflow.DataType").values_by_number
        lines = [
            f"{name} ({types[enum].name}) [{','.join(map(str, shape))}]\n"
            for name, (enum, shape) in sorted(self._entries.items())
        ]
        return "".join(lines).encode("utf-8", "surrogateescape")

    def describe(self, name: str) -> tuple[DType, tuple[int, ...]]:
        if name not in self._entries:
            near = ", ".join(difflib.get_close_matches(str(name), self._entries, n=5, cutoff=0)) or "none"
            raise errors.NotFoundError(f"The checkpoint has no tensor {name!r}. The closest names are: {near}")
        enum, shape = self._entries[name]
        return dtypes.from_enum(enum), tuple(shape)

    def get_tensor(self, name: str) -> Any:
        """The value as NumPy. A partitioned variable comes whole."""
        dtype, shape = self.describe(name)
        if dtype.is_opaque:
            raise TypeError(f"{name!r} is a {dtype.name}, which has no NumPy value")
        with self._lock:
            tensor = checked(lib.TF_CheckpointReaderGetTensor, self.native, name.encode("utf-8", "surrogateescape"))
        return buffers.unwrap_scalar(buffers.view(own(tensor, lib.TF_DeleteTensor), dtype, shape))
