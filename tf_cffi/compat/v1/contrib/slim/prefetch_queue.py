"""A queue that threads keep filled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..... import name_scope
from .....core.operands.operand import Operand
from ... import train
from ...queues import FIFOQueue, PaddingFIFOQueue, QueueBase


def prefetch_queue(
    tensors: Sequence[Operand] | Mapping[str, Operand],
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> QueueBase:
    """Its `dequeue` gives values of `tensors` that were computed ahead."""
    names, parts = (list(tensors), list(tensors.values())) if isinstance(tensors, Mapping) else (None, list(tensors))
    with name_scope(name, "prefetch_queue", parts):
        dtypes, shapes = [part.dtype for part in parts], [part.static_shape for part in parts]
        queue = (PaddingFIFOQueue if dynamic_pad else FIFOQueue)(capacity, dtypes, shapes, names, shared_name)
        train.add_queue_runner(train.QueueRunner(queue, [queue.enqueue(tensors)] * num_threads))
    return queue
