"""Writes TFRecord files."""

from __future__ import annotations

import dataclasses
import functools
import struct
import threading
import weakref
import zlib
from typing import BinaryIO

from google_crc32c import value as crc32c

from .. import errors
from ..core.native.paths import PathLike, local_path

_BUFFER_BYTES = 256 * 1024
_GZIP_HEADER = 16  # added to zlib's window bits
_checksum_bytes = struct.Struct("<I").pack


@dataclasses.dataclass
class TFRecordOptions:
    """How records are compressed: "GZIP", "ZLIB" or not at all. The rest are zlib's settings, or None for its own.

    `flush_mode` and the buffer sizes are accepted and have no effect.
    """

    compression_type: str | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        if self.compression_type not in (None, "", "GZIP", "ZLIB"):
            raise ValueError(f"compression_type is 'GZIP', 'ZLIB' or None, not {self.compression_type!r}")


def _compressor(options: TFRecordOptions) -> zlib._Compress | None:
    if not options.compression_type:
        return None
    window = (options.window_bits or zlib.MAX_WBITS) % _GZIP_HEADER
    return zlib.compressobj(
        zlib.Z_DEFAULT_COMPRESSION if options.compression_level is None else options.compression_level,
        options.compression_method or zlib.DEFLATED,
        window + _GZIP_HEADER * (options.compression_type == "GZIP"),
        options.mem_level or 9,
        options.compression_strategy or zlib.Z_DEFAULT_STRATEGY,
    )


def _checksum(data: bytes) -> bytes:
    """The format rotates and offsets a CRC, because records may themselves hold CRCs."""
    crc = crc32c(data)
    return _checksum_bytes(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@functools.lru_cache(maxsize=4096)
def _header(length: int) -> bytes:
    size = length.to_bytes(8, "little")
    return size + _checksum(size)


def _finish(file: BinaryIO, compressor: zlib._Compress | None) -> None:
    with file:
        if compressor is not None:
            file.write(compressor.flush())


class TFRecordWriter:
    """Writes records to a new local file. `options` is "GZIP", "ZLIB" or a `TFRecordOptions`.

    Threads may share a writer. One that is not closed finishes its file when it is collected or the program ends.
    """

    def __init__(self, path: PathLike | bytes, options: TFRecordOptions | str | None = None) -> None:
        self._compressor = _compressor(options if isinstance(options, TFRecordOptions) else TFRecordOptions(options))
        self._file = open(local_path(path), "wb", _BUFFER_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        self._finish = weakref.finalize(self, _finish, self._file, self._compressor)

    def write(self, record: bytes | bytearray | memoryview | str) -> None:
        """Adds one record, such as `example.SerializeToString()`."""
        if type(record) is not bytes:
            if not isinstance(record, bytes | bytearray | memoryview | str):
                raise TypeError(f"A record is bytes, not {type(record).__name__}: use SerializeToString() or numpy()")
            record = record.encode() if isinstance(record, str) else bytes(record)
        data = b"".join((_header(len(record)), record, _checksum(record)))
        with self._lock:
            if self._file.closed:
                raise self._closed()
            self._file.write(data if self._compressor is None else self._compressor.compress(data))

    def flush(self) -> None:
        """Lets other programs read what has been written so far."""
        with self._lock:
            if self._file.closed:
                raise self._closed()
            if self._compressor is not None:
                self._file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
            self._file.flush()

    def close(self) -> None:
        with self._lock:
            self._finish()

    def _closed(self) -> errors.OpError:
        return errors.FailedPreconditionError(f"The writer of {self._file.name} is closed")

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
