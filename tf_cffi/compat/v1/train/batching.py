"""Batches from a queue that runners fill with single examples.

An example is a list or a dict of tensors, dense or sparse, and a batch has the same form. As in TensorFlow 1, a list of
one tensor gives the tensor itself.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .... import ops
from ....api.sparse_tensor import SparseTensor
from ....core import nest
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike
from ....core.tensor_shape import TensorShape
from ....dispatch import convert
from ..queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue
from .producers import summarize_fullness
from .queue_runner import QueueRunner, add_queue_runner

Example: TypeAlias = "Sequence[TensorLike] | Mapping[Any, TensorLike]"


class _Examples:
    """What the threads put into one queue. With `are_many`, each row of the tensors is an example."""

    def __init__(self, examples: Sequence[Example], are_many: bool, shapes: Sequence[ShapeLike] | None) -> None:
        if not len(examples) or not all(isinstance(each, Mapping | list | tuple) and each for each in examples):
            raise ValueError(f"Expected a list or a dict of at least one tensor to batch, not {examples!r:.200}")
        self._keys, *other_keys = [sorted(each, key=str) if isinstance(each, Mapping) else None for each in examples]
        if any(keys != self._keys for keys in other_keys):
            raise ValueError("All dictionaries in tensors_list must have the same keys")
        lists: list[Any] = [[each[key] for key in self._keys] if self._keys else each for each in examples]
        self._first, self._are_many = lists[0], are_many
        self._stored = [[self._store(value) for value in each] for each in lists]
        self.dtypes, *other_dtypes = [[part.dtype for part in each] for each in self._stored]
        for dtypes in other_dtypes:
            if dtypes != self.dtypes:
                raise TypeError(f"Expected types to be consistent: {self.dtypes} against {dtypes}")
        self.shapes = list(map(self._shape, zip(*self._stored, strict=True))) if shapes is None else shapes

    def _store(self, value: TensorLike) -> Operand:
        if not isinstance(value, SparseTensor):
            return convert(value)
        return (ops.serialize_many_sparse if self._are_many else ops.serialize_sparse)(*value.as_value())

    def _shape(self, parts: Sequence[Operand]) -> TensorShape:
        shapes = [TensorShape(part.static_shape) for part in parts]
        if self._are_many:
            shapes = [shape.with_rank_at_least(1)[1:] for shape in shapes]
        return functools.reduce(TensorShape.merge_with, shapes)

    def batches(self, queue: QueueBase, threads: int, size: TensorLike, may_be_smaller: bool, name: str) -> Any:
        enqueue = queue.enqueue_many if self._are_many else queue.enqueue
        add_queue_runner(QueueRunner(queue, [enqueue(each) for each in self._stored] * threads))
        taken = (queue.dequeue_up_to if may_be_smaller else queue.dequeue_many)(size, name)
        parts = list(map(self._restore, nest.flatten(taken), self._first))
        if self._keys:
            return dict(zip(self._keys, parts, strict=True))
        return parts if len(parts) > 1 else parts[0]

    def _restore(self, rows: Operand, original: TensorLike) -> Operand | SparseTensor:
        if not isinstance(original, SparseTensor):
            return rows
        shape = original.static_shape
        rank = None if shape is None else (None,) * (len(shape) + (not self._are_many))
        return SparseTensor.from_outputs(ops.deserialize_many_sparse(rows, original.dtype), rank)

    def ordered_queue(self, capacity: int, pads: bool, shared_name: str | None) -> QueueBase:
        queue = (PaddingFIFOQueue if pads else FIFOQueue)(capacity, self.dtypes, self.shapes, shared_name=shared_name)
        summarize_fullness(f"fraction_of_{capacity}_full", queue, capacity)
        return queue

    def shuffling_queue(self, capacity: int, reserve: int, seed: int | None, shared_name: str | None) -> QueueBase:
        if capacity <= reserve:
            raise ValueError(f"capacity {capacity} must be bigger than min_after_dequeue {reserve}")
        queue = RandomShuffleQueue(capacity, reserve, self.dtypes, self.shapes, seed=seed, shared_name=shared_name)
        summarize_fullness(f"fraction_over_{reserve}_of_{capacity - reserve}_full", queue, capacity, reserve)
        return queue


def batch(
    tensors: Example,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches in the order of arrival. With `dynamic_pad`, sizes may vary and are padded with zeros."""
    with name_scope(name, "batch", nest.flatten(tensors)) as scope:
        examples = _Examples([tensors], enqueue_many, shapes)
        queue = examples.ordered_queue(capacity, dynamic_pad, shared_name)
        return examples.batches(queue, num_threads, batch_size, allow_smaller_final_batch, scope)


def batch_join(
    tensors_list: Sequence[Example],
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """As `batch`, with a thread for each entry of `tensors_list`."""
    with name_scope(name, "batch_join", nest.flatten(tensors_list)) as scope:
        examples = _Examples(tensors_list, enqueue_many, shapes)
        queue = examples.ordered_queue(capacity, dynamic_pad, shared_name)
        return examples.batches(queue, 1, batch_size, allow_smaller_final_batch, scope)


def shuffle_batch(
    tensors: Example,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches drawn at random from more than `min_after_dequeue` examples."""
    with name_scope(name, "shuffle_batch", nest.flatten(tensors)) as scope:
        examples = _Examples([tensors], enqueue_many, shapes)
        queue = examples.shuffling_queue(capacity, min_after_dequeue, seed, shared_name)
        return examples.batches(queue, num_threads, batch_size, allow_smaller_final_batch, scope)


def shuffle_batch_join(
    tensors_list: Sequence[Example],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """As `shuffle_batch`, with a thread for each entry of `tensors_list`."""
    with name_scope(name, "shuffle_batch_join", nest.flatten(tensors_list)) as scope:
        examples = _Examples(tensors_list, enqueue_many, shapes)
        queue = examples.shuffling_queue(capacity, min_after_dequeue, seed, shared_name)
        return examples.batches(queue, 1, batch_size, allow_smaller_final_batch, scope)
