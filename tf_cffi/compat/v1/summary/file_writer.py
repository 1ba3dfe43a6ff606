"""Writes and reads the events that TensorBoard shows."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from typing import Any, ClassVar

from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import Graph
from ....core.native import protos
from ....core.native.paths import PathLike, local_path
from ....core.native.protos import Event as Event
from ....core.native.protos import Message
from ....core.native.protos import SessionLog as SessionLog
from ....core.native.protos import Summary as Summary
from ....core.native.protos import SummaryDescription as SummaryDescription
from ....core.native.protos import SummaryMetadata as SummaryMetadata
from ....core.native.protos import TaggedRunMetadata as TaggedRunMetadata
from ....io.records import read_records
from ....summary.event_files import EventFile


class FileWriter:
    """A new event file in `logdir`. Nothing is queued, so `max_queue`, `flush_secs` and `session` have no effect."""

    def __init__(
        self,
        logdir: PathLike,
        graph: Graph | Message | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Message | None = None,
        filename_suffix: str | None = None,
        session: object = None,
    ) -> None:
        self._logdir, self._suffix = os.fsdecode(logdir), filename_suffix or ""
        self._file: EventFile | None = EventFile(self._logdir, self._suffix)
        self._folder = local_path(self._logdir)
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def get_logdir(self) -> str:
        return self._logdir

    def _open(self) -> EventFile:
        if self._file is None:
            self._file = EventFile(self._folder, self._suffix)
        return self._file

    def add_event(self, event: Message) -> None:
        """A closed writer starts another file, so that no event is lost."""
        self._open().add(protos.coerce(Event, event))

    def _add(self, step: Any, **content: object) -> None:
        self.add_event(Event(step=None if step is None else int(step), **content))

    def add_summary(self, summary: Message | bytes, global_step: int | None = None) -> None:
        self._add(global_step, summary=protos.coerce(Summary, summary))

    def add_session_log(self, session_log: Message, global_step: int | None = None) -> None:
        self._add(global_step, session_log=protos.coerce(SessionLog, session_log))

    def add_graph(
        self, graph: Graph | Message | None, global_step: int | None = None, graph_def: Message | None = None
    ) -> None:
        if graph is not None and graph_def is not None:
            raise ValueError("Pass `graph` or `graph_def`, not both")
        given = graph_def if graph is None else graph
        message = given.as_graph_def(add_shapes=True) if isinstance(given, Graph) else given
        self._add(global_step, graph_def=protos.serialized(protos.coerce(protos.GraphDef, message)))

    def add_meta_graph(self, meta_graph_def: Message, global_step: int | None = None) -> None:
        self._add(global_step, meta_graph_def=protos.serialized(protos.coerce(protos.MetaGraphDef, meta_graph_def)))

    def add_run_metadata(self, run_metadata: Message, tag: str, global_step: int | None = None) -> None:
        self._add(global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()})

    def flush(self) -> None:
        """Has nothing to do: each event is written out at once."""

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def reopen(self) -> None:
        self._open()

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class FileWriterCache:
    """One shared writer for each folder."""

    _writers: ClassVar[dict[PathLike, FileWriter]] = {}
    _lock = threading.Lock()

    @classmethod
    def get(cls, logdir: PathLike) -> FileWriter:
        with cls._lock:
            if logdir not in cls._writers:
                cls._writers[logdir] = FileWriter(logdir, get_default_graph())
            return cls._writers[logdir]

    @classmethod
    def clear(cls) -> None:
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()


def summary_iterator(path: PathLike) -> Iterator[Message]:
    """The Events of one event file."""
    return map(Event.FromString, read_records(path))
