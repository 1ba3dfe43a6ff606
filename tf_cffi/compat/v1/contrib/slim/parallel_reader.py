"""Reading record files on several threads."""

from __future__ import annotations

import glob
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..... import name_scope
from .....core.dtypes import DTypeLike
from .....core.operands.operand import Operand
from ... import train
from ...queues import FIFOQueue, RandomShuffleQueue


def get_data_files(data_sources: str | Sequence[str]) -> list[str]:
    """The files that these names and patterns stand for."""
    if not isinstance(data_sources, str):
        files = [file for source in data_sources for file in get_data_files(source)]
    else:
        files = sorted(glob.glob(data_sources)) if set(data_sources) & set("*?[") else [data_sources]
    if not files:
        raise ValueError(f"No files match {data_sources!r}")
    return files


def parallel_read(
    data_sources: str | Sequence[str],
    reader_class: Callable[..., Any],
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Mapping[str, Any] | None = None,
    shuffle: bool = True,
    dtypes: Sequence[DTypeLike] | None = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> tuple[Operand, Operand]:
    """The key and the value of the next record."""
    with name_scope(scope, "parallel_read"):
        files = train.string_input_producer(get_data_files(data_sources), num_epochs, shuffle, seed, name="filenames")
        kinds = dtypes or ["string", "string"]
        queue = (
            RandomShuffleQueue(capacity, min_after_dequeue, kinds, seed=seed) if shuffle else FIFOQueue(capacity, kinds)
        )
        readers = [reader_class(**reader_kwargs or {}) for _ in range(num_readers)]
        train.add_queue_runner(train.QueueRunner(queue, [queue.enqueue(reader.read(files)) for reader in readers]))
        key, value = queue.dequeue()
        return key, value
