"""`tf.python_io`: TFRecord files, without a graph."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.native.paths import PathLike
from ...io.records import TFRecordOptions as TFRecordOptions
from ...io.records import TFRecordWriter as TFRecordWriter
from ...io.records import read_records


class TFRecordCompressionType:
    NONE, ZLIB, GZIP = "", "ZLIB", "GZIP"


def tf_record_iterator(path: PathLike, options: TFRecordOptions | str | None = None) -> Iterator[bytes]:
    return read_records(path, options)
