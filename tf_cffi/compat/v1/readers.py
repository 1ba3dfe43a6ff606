"""Readers, which take the names of local files from a queue and give the records in those files."""

from __future__ import annotations

from typing import Any, NamedTuple

from ... import ops
from ...core import dtypes
from ...core.graph.operation import Operation
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert
from .queues import QueueBase


class Record(NamedTuple):
    key: Operand
    value: Operand


class ReaderBase:
    """It keeps its place in the current file from one run to the next."""

    _opens_files = True

    def __init__(self, reader_ref: Operand) -> None:
        self.reader_ref = reader_ref

    def _source(self, queue: QueueBase) -> Operand:
        if not isinstance(queue, QueueBase):
            raise TypeError(f"A reader takes a queue, such as that of string_input_producer, not {queue!r}")
        if self._opens_files:
            queue.hold_file_names()
        return queue.queue_ref

    def read(self, queue: QueueBase, name: str | None = None) -> Record:
        """The next record, with a key that says where it is from."""
        return Record(*ops.reader_read_v2(self.reader_ref, self._source(queue), name))

    def read_up_to(self, queue: QueueBase, num_records: TensorLike, name: str | None = None) -> Record:
        """Vectors of at most `num_records` keys and records."""
        count = convert(num_records, dtypes.int64, near=[self.reader_ref])
        return Record(*ops.reader_read_up_to_v2(self.reader_ref, self._source(queue), count, name))

    def num_records_produced(self, name: str | None = None) -> Operand:
        return ops.reader_num_records_produced_v2(self.reader_ref, name)

    def num_work_units_completed(self, name: str | None = None) -> Operand:
        return ops.reader_num_work_units_completed_v2(self.reader_ref, name)

    def reset(self, name: str | None = None) -> Operation:
        return ops.reader_reset_v2(self.reader_ref, name)


class WholeFileReader(ReaderBase):
    """Each file is one record, and its name is the key."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(ops.whole_file_reader_v2(name=name))


class IdentityReader(ReaderBase):
    """Gives the queue's strings themselves."""

    _opens_files = False

    def __init__(self, name: str | None = None) -> None:
        super().__init__(ops.identity_reader_v2(name=name))


class TextLineReader(ReaderBase):
    """Each line is a record, without its line end."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(ops.text_line_reader_v2(skip_header_lines, name=name))


class FixedLengthRecordReader(ReaderBase):
    """A record of `record_bytes` starts every `hop_bytes`, by default where the last one ends."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        if record_bytes <= 0:
            raise ValueError(f"record_bytes must be positive, not {record_bytes}")
        sizes = record_bytes, header_bytes, footer_bytes, hop_bytes
        super().__init__(ops.fixed_length_record_reader_v2(*sizes, encoding=encoding, name=name))


class TFRecordReader(ReaderBase):
    """`options` is a TFRecordOptions, or the compression type itself."""

    def __init__(self, name: str | None = None, options: object = None) -> None:
        given: Any = getattr(options, "compression_type", options)
        compression = {None: "", 0: "", 1: "ZLIB", 2: "GZIP"}.get(given, given)
        if compression not in ("", "GZIP", "ZLIB"):
            raise ValueError(f"The compression type is 'GZIP', 'ZLIB' or None, not {given!r}")
        super().__init__(ops.tf_record_reader_v2(compression_type=str(compression), name=name))
