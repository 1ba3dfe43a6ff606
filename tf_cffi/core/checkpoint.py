"""Reads the tensors of a checkpoint without a graph."""

from __future__ import annotations

import difflib
import os
import threading
from typing import Any

from .. import errors
from . import buffers, dtypes
from .dtypes import DType
from .native import checked, ffi, lib, own


class CheckpointReader:
    """The checkpoint whose prefix matches `pattern`. `tf.train.load_checkpoint` makes one."""

    def __init__(self, pattern: str) -> None:
        self._c = reader = own(checked(lib.TF_NewCheckpointReader, os.fsencode(pattern)), lib.TF_DeleteCheckpointReader)
        self._lock = threading.Lock()  # the reader has one position in its files
        # The library aborts when asked about a key that it has not listed, so it is never given any other.
        self._dtypes: dict[str, int] = {}
        self._shapes: dict[str, list[int]] = {}
        for index in range(lib.TF_CheckpointReaderSize(reader)):
            key = ffi.string(lib.TF_CheckpointReaderGetVariable(reader, index))
            if key and lib.TF_CheckpointReaderHasTensor(reader, key):  # a NUL cuts a listed key short
                dims = ffi.new("int64_t[]", lib.TF_CheckpointReaderGetVariableNumDims(reader, key))
                checked(lib.TF_CheckpointReaderGetVariableShape, reader, key, dims, len(dims))
                name = key.decode(errors="surrogateescape")
                self._dtypes[name], self._shapes[name] = (
                    lib.TF_CheckpointReaderGetVariableDataType(reader, key),
                    [*dims],
                )

    def has_tensor(self, name: str) -> bool:
        return name in self._dtypes

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(shape) for name, shape in self._shapes.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: dtypes.from_enum(enum) for name, enum in self._dtypes.items()}

    def get_tensor(self, name: str) -> Any:
        """The value as NumPy. A partitioned variable comes whole."""
        if name not in self._dtypes:
            raise errors.NotFoundError(self._absence(name))
        if (dtype := dtypes.from_enum(self._dtypes[name])).is_opaque:
            raise TypeError(f"{name!r} is a {dtype.name}, which has no NumPy value")
        with self._lock:
            tensor = checked(lib.TF_CheckpointReaderGetTensor, self._c, name.encode(errors="surrogateescape"))
        return buffers.unwrap_scalar(buffers.view(own(tensor, lib.TF_DeleteTensor), dtype, tuple(self._shapes[name])))

    def _absence(self, name: str) -> str:
        near = ", ".join(difflib.get_close_matches(str(name), self._dtypes, n=5, cutoff=0)) or "none"
        return f"The checkpoint has no tensor {name!r}. The closest names are: {near}"
