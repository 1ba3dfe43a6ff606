"""Datasets that read local files."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.behaviour import Behaviour
from ..core.graph.operation import Output
from ..core.native.paths import local_path
from ..core.operands.conversion import operands_in
from ..core.operands.target import TensorLike
from ..core.specs import TensorSpec
from ..core.tensor import Tensor
from ..dispatch import convert
from .datasets import Dataset
from .file_names import never_remote
from .size_limits import AUTOTUNE, capped, integer

_BUFFER_BYTES, _MAX_BUFFER_BYTES = 256 * 1024, 64 * 1024**2


def _local_file(name: str | bytes | os.PathLike[str]) -> bytes:
    """An absolute path, which TensorFlow cannot take for a URL, and which outlasts a change of folder."""
    path = local_path(name)
    if os.path.isdir(path):
        raise IsADirectoryError(f"{path} is a folder: give the files in it")
    if not (os.path.exists(path) or Behaviour.is_v1):  # whose programs may name files that they never read
        raise FileNotFoundError(f"There is no file {path}")
    return os.fsencode(path)


def _file_names(given: Any) -> TensorLike:
    """A vector. Names that are known now are checked now."""
    if isinstance(given, Tensor):
        given = given.to_array(dtypes.string).ravel()
    if operands_in([given]):
        return ops.reshape(convert(given, dtypes.string), [-1])
    names = [given] if isinstance(given, str | bytes | os.PathLike) else given
    return Tensor(np.array([_local_file(name) for name in names], object), dtypes.string)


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
        size = capped(
            integer(_BUFFER_BYTES if buffer_size is None else buffer_size, "buffer_size", 0), _MAX_BUFFER_BYTES
        )
        spec = TensorSpec((), dtypes.string)

        def read(names: TensorLike) -> Dataset:
            paths = never_remote(names) if isinstance(names, Output) else names
            return Dataset(self._reader, self._reader_inputs(paths, compression_type or "", size), spec)

        if not isinstance(filenames, Dataset):
            filenames = _file_names(filenames)
        elif filenames.element_spec not in (spec, TensorSpec(None, dtypes.string)):
            raise TypeError(f"A dataset of file names has string scalars as its elements, unlike {filenames!r}")
        if num_parallel_reads is None:
            records = filenames.flat_map(read) if isinstance(filenames, Dataset) else read(filenames)
        else:
            readers = integer(num_parallel_reads, "num_parallel_reads", 1, AUTOTUNE)
            if isinstance(filenames, Tensor):
                readers = capped(readers, max(len(filenames), 1))
            names = filenames if isinstance(filenames, Dataset) else Dataset.from_tensor_slices(filenames)
            records = names.interleave(read, readers, 1, readers)
        super().__init__("Identity", [records], spec)

    def _reader_inputs(self, paths: TensorLike, compression: str, buffer_size: TensorLike) -> list[TensorLike]:
        return [paths, compression, buffer_size]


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


class FixedLengthRecordDataset(_FileDataset):
    """The strings of `record_bytes` each that lie between the header and the footer of one or more files."""

    _reader = "FixedLengthRecordDatasetV2"

    def __init__(
        self,
        filenames: Any,
        record_bytes: TensorLike,
        header_bytes: TensorLike = None,
        footer_bytes: TensorLike = None,
        buffer_size: int | None = None,
        compression_type: str | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        self._layout = [
            integer(0 if header_bytes is None else header_bytes, "header_bytes", 0),
            integer(record_bytes, "record_bytes", 1),
            integer(0 if footer_bytes is None else footer_bytes, "footer_bytes", 0),
        ]
        super().__init__(filenames, compression_type, buffer_size, num_parallel_reads)

    def _reader_inputs(self, paths: TensorLike, compression: str, buffer_size: TensorLike) -> list[TensorLike]:
        return [paths, *self._layout, buffer_size, compression]
