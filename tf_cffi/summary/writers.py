"""Where summaries go: the default writer, and its default step."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from ..core.native.paths import PathLike
from ..core.operands import scopes
from ..core.operands.target import TensorLike
from .event_files import EventFile

default: ContextVar[tuple[SummaryWriter, TensorLike] | None] = ContextVar("summary_writer", default=None)


class SummaryWriter:
    """What `create_file_writer` gives."""

    def __init__(self, file: EventFile) -> None:
        self.file = file

    def _with_step(self, step: TensorLike) -> tuple[SummaryWriter, TensorLike]:
        outer = default.get()
        return self, outer[1] if step is None and outer else step

    @contextlib.contextmanager
    def as_default(self, step: TensorLike = None) -> Iterator[SummaryWriter]:
        """A block whose summaries go to this writer. `step`, which may be a variable, serves those without one."""
        with scopes.setting(default, self._with_step(step)):
            yield self

    def set_as_default(self, step: TensorLike = None) -> None:
        """As `as_default`, for the rest of this thread."""
        default.set(self._with_step(step))

    def init(self) -> None:
        """Has nothing to do: the file is open from the start."""

    def flush(self) -> None:
        """Has nothing to do: each summary is written out at once."""

    def close(self) -> None:
        self.file.close()


def create_file_writer(
    logdir: PathLike,
    max_queue: int | None = None,
    flush_millis: int | None = None,
    filename_suffix: str | None = None,
    name: str | None = None,
    experimental_trackable: bool = False,
    experimental_mesh: Any = None,
) -> SummaryWriter:
    """A writer of a new event file in `logdir`. Nothing is queued, so `max_queue` and `flush_millis` have no effect."""
    if logdir is None:
        raise ValueError("logdir cannot be None")
    return SummaryWriter(EventFile(logdir, ".v2" if filename_suffix is None else filename_suffix))


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> None:
    """Has nothing to do: each summary is written out at once."""
