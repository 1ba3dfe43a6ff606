"""Datasets that read local files."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.native.paths import local_path
from ..core.operands.operand import Operand
from ..core.specs import TensorSpec
from ..core.tensor import Tensor
from ..dispatch import apply
from .datasets import Dataset
from .elements import ElementFunction
from .size_limits import AUTOTUNE, capped, integer

_BUFFER_BYTES, _MAX_BUFFER_BYTES = 256 * 1024, 64 * 1024**2


def _local_file(name: str | bytes | os.PathLike[str]) -> bytes:
    """An absolute path, which TensorFlow cannot take for a URL, and which outlasts a change of folder."""
    path = local_path(name)
    if os.path.isdir(path):
        raise IsADirectoryError(f"{path} is a folder: give the files in it")
    if not os.path.exists(path):
        raise FileNotFoundError(f"There is no file {path}")
    return os.fsencode(path)


class _FileDataset(Dataset):
    _reader: str

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        if compression_type not in (None, "", "GZIP", "ZLIB"):
            raise ValueError(f"compression_type is 'GZIP', 'ZLIB' or None, not {compression_type!r}")
        if isinstance(filenames, Tensor):
            filenames = filenames.to_array(dtypes.string)
        if isinstance(filenames, Operand | Dataset):
            raise TypeError(f"The file names have to be known now, which those of {filenames!r} are not")
        names = [filenames] if isinstance(filenames, str | bytes | os.PathLike) else filenames
        paths = Tensor(np.array([_local_file(name) for name in names], object), dtypes.string)
        size = capped(
            integer(_BUFFER_BYTES if buffer_size is None else buffer_size, "buffer_size", 0), _MAX_BUFFER_BYTES
        )
        spec, settings = TensorSpec((), dtypes.string), [compression_type or "", size]
        if num_parallel_reads is None:
            super().__init__(self._reader, [paths, *settings], spec)
            return
        readers = capped(integer(num_parallel_reads, "num_parallel_reads", 1, AUTOTUNE), max(len(paths), 1))
        read = ElementFunction(lambda path: apply(self._reader, [path, *settings], {}), spec, "read")
        tuned = np.int64(AUTOTUNE)
        inputs = [Dataset.from_tensor_slices(paths), read.captures, readers, np.int64(1), tuned, tuned, readers]
        super().__init__("ParallelInterleaveDatasetV4", inputs, spec, f=read, deterministic="true")


class TFRecordDataset(_FileDataset):
    """The records of one or more TFRecord files, as strings. `compression_type` may be "GZIP" or "ZLIB".

    With `num_parallel_reads`, that many files take turns to give an element.
    """

    _reader = "TFRecordDataset"


class TextLineDataset(_FileDataset):
    """The lines of one or more text files, without their line ends. `compression_type` may be "GZIP" or "ZLIB".

    With `num_parallel_reads`, that many files take turns to give an element.
    """

    _reader = "TextLineDataset"
