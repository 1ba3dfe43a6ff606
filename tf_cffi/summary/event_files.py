"""The files that TensorBoard reads: records of Event messages."""

from __future__ import annotations

import itertools
import os
import socket
import time

from ..core.native import protos
from ..core.native.paths import PathLike, local_path
from ..io.records import TFRecordWriter

_numbers = itertools.count()


class EventFile:
    """A new event file in a folder. Each event is written out at once, so a program that is killed loses none."""

    def __init__(self, folder: PathLike, suffix: str = "") -> None:
        if "://" in os.fsdecode(folder):
            raise ValueError(f"Summaries go to a local folder, not to {folder}")
        os.makedirs(folder := local_path(folder), exist_ok=True)
        name = f"events.out.tfevents.{int(time.time()):010}.{socket.gethostname()}.{os.getpid()}.{next(_numbers)}"
        self._records = TFRecordWriter(os.path.join(folder, name + suffix))
        self.add(protos.Event(file_version="brain.Event:2"))

    def add(self, event: protos.Message) -> None:
        event.wall_time = event.wall_time or time.time()
        self._records.write(event.SerializeToString())
        self._records.flush()

    def close(self) -> None:
        self._records.close()
