"""Writes and reads TFRecord files."""

from __future__ import annotations

import dataclasses
import functools
import threading
import weakref
import zlib
from collections.abc import Iterator

import numpy as np
from google_crc32c import value as crc32c

from .. import errors
from ..core.native.paths import PathLike, local_path

_BUFFER_BYTES, _FRAME_BYTES = 256 * 1024, 16
_GZIP_HEADER = 16  # added to zlib's window bits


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


def _checksums(items: list[bytes]) -> list[bytes]:
    """The format rotates and offsets a CRC, because records may themselves hold CRCs."""
    crcs = np.fromiter(map(crc32c, items), np.uint32, len(items))
    return ((crcs >> 15 | crcs << 17) + np.uint32(0xA282EAD8)).astype("<u4").view("V4").tolist()


@functools.lru_cache(maxsize=4096)
def _header(length: int) -> bytes:
    size = length.to_bytes(8, "little")
    return size + _checksums([size])[0]


def _framed(records: list[bytes]) -> bytes:
    pieces = [b""] * (3 * len(records))
    pieces[0::3], pieces[1::3], pieces[2::3] = map(_header, map(len, records)), records, _checksums(records)
    return b"".join(pieces)


class _RecordFile:
    """Frames the waiting records many at a time, which is several times quicker for small ones."""

    def __init__(self, path: str, compressor: zlib._Compress | None) -> None:
        self.waiting: list[bytes] = []
        self._file, self._compressor, self._lock = open(path, "wb"), compressor, threading.Lock()  # noqa: SIM115

    def store(self, flush_mode: int = zlib.Z_NO_FLUSH) -> None:
        with self._lock:
            records = self.waiting[:]
            del self.waiting[: len(records)]  # other threads may have added more
            data = _framed(records)
            if self._compressor is not None:
                data = self._compressor.compress(data) + self._compressor.flush(flush_mode)
            self._file.write(data)
            self._file.flush()

    def close(self) -> None:
        with self._file:
            self.store(zlib.Z_FINISH)


class TFRecordWriter:
    """Writes records to a new local file. `options` is "GZIP", "ZLIB" or a `TFRecordOptions`.

    Threads may share a writer. One that is not closed finishes its file when it is collected or the program ends.
    """

    def __init__(self, path: PathLike | bytes, options: TFRecordOptions | str | None = None) -> None:
        compressor = _compressor(options if isinstance(options, TFRecordOptions) else TFRecordOptions(options))
        self._path, self._room, self._is_closed = local_path(path), _BUFFER_BYTES, False
        self._file = _RecordFile(self._path, compressor)
        self._finish = weakref.finalize(self, self._file.close)

    def write(self, record: bytes | bytearray | memoryview | str) -> None:
        """Adds one record, such as `example.SerializeToString()`."""
        if type(record) is not bytes:
            if not isinstance(record, bytes | bytearray | memoryview | str):
                raise TypeError(f"A record is bytes, not {type(record).__name__}: use SerializeToString() or numpy()")
            record = record.encode() if isinstance(record, str) else bytes(record)
        if self._is_closed:
            raise self._closed()
        self._file.waiting.append(record)
        self._room -= len(record) + _FRAME_BYTES
        if self._room < 0:
            self._room = _BUFFER_BYTES
            self._file.store()

    def flush(self) -> None:
        """Lets other programs read what has been written so far."""
        if self._is_closed:
            raise self._closed()
        self._file.store(zlib.Z_SYNC_FLUSH)

    def close(self) -> None:
        self._is_closed = True
        self._finish()

    def _closed(self) -> errors.OpError:
        return errors.FailedPreconditionError(f"The writer of {self._path} is closed")

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _blocks(path: str, options: TFRecordOptions) -> Iterator[bytes]:
    """The file's content without its compression. A gzip file may be several in a row."""
    window = zlib.MAX_WBITS + _GZIP_HEADER * (options.compression_type == "GZIP")
    inflater = zlib.decompressobj(window)
    try:
        with open(path, "rb") as file:
            while block := file.read(_BUFFER_BYTES):
                if not options.compression_type:
                    yield block
                while options.compression_type and block:
                    if inflater.eof:
                        inflater = zlib.decompressobj(window)
                    yield inflater.decompress(block)
                    block = inflater.unused_data
    except FileNotFoundError:
        raise errors.NotFoundError(f"There is no file {path}") from None
    except zlib.error as error:
        raise errors.DataLossError(f"{path} is damaged, or is not a {options.compression_type} file: {error}") from None


def read_records(path: PathLike | bytes, options: TFRecordOptions | str | None = None) -> Iterator[bytes]:
    """The records of a local file, each checked against its checksum."""
    path, waiting = local_path(path), bytearray()
    for block in _blocks(path, options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)):
        waiting += block
        records, stored = [], []
        while len(waiting) >= _FRAME_BYTES:
            length = int.from_bytes(waiting[:8], "little")
            if not (is_sound := waiting.startswith(_header(length))) or len(waiting) < length + _FRAME_BYTES:
                break
            records.append(bytes(waiting[12 : 12 + length]))
            stored.append(waiting[12 + length : length + _FRAME_BYTES])
            del waiting[: length + _FRAME_BYTES]
        else:
            is_sound = True
        for record, expected, found in zip(records, stored, _checksums(records), strict=True):
            if found != expected:
                raise errors.DataLossError(f"A record of {path} is damaged")
            yield record
        if not is_sound:
            raise errors.DataLossError(f"{path} is damaged, is compressed in another way, or is not a TFRecord file")
    if waiting:
        raise errors.DataLossError(f"The last record of {path} is truncated")
