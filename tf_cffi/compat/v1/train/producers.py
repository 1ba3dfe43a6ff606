"""The start of a queue pipeline: queues that a runner fills with the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence

from .... import ops
from ....api.assertions import checked
from ....api.random import shuffle as shuffled
from ....core import dtypes
from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import control_dependencies, name_scope
from ....core.graph.operation import Operation
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike
from ....core.tensor_shape import TensorShape
from ....dispatch import convert
from ....io import matching_files
from ....variables import Variable
from .. import summary
from ..queues import FIFOQueue, QueueBase
from .queue_runner import QueueRunner, add_queue_runner


def match_filenames_once(pattern: TensorLike, name: str | None = None) -> Variable:
    """A local variable that holds the names of the files that fit, as found when it is initialized."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        names = matching_files(pattern)
        return Variable(names, False, [GraphKeys.LOCAL_VARIABLES], validate_shape=False, name=scope)


def limit_epochs(tensor: TensorLike, num_epochs: int | None = None, name: str | None = None) -> TensorLike:
    """`tensor`, until runs have computed it `num_epochs` times: then they raise OutOfRangeError."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0, not {num_epochs}")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = Variable(convert(0, dtypes.int64, near=[tensor]), False, [GraphKeys.LOCAL_VARIABLES], name="epochs")
        with control_dependencies([ops.resource_count_up_to(epochs.handle, num_epochs, dtypes.int64)]):
            return ops.identity(tensor, scope)


def summarize_fullness(name: str, queue: QueueBase, capacity: int, reserve: int = 0) -> None:
    """Adds the summary of how full the queue is, above what it keeps in reserve."""
    filled = ops.cast(ops.maximum(queue.size() - reserve, 0), dtypes.float32)
    summary.scalar(name, filled * (1 / (capacity - reserve)))


def input_producer(
    input_tensor: TensorLike,
    element_shape: ShapeLike = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Operation | None = None,
) -> FIFOQueue:
    """A queue of the tensor's rows. With `num_epochs` it counts in a local variable, which has to be initialized."""
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert(input_tensor, name="input_tensor")
        shape = TensorShape(rows.static_shape and rows.static_shape[1:]).merge_with(element_shape)
        if rows.static_shape == () or not shape.is_fully_defined():
            raise ValueError(f"The input needs rows of a known shape, or element_shape, but has {rows.static_shape}")
        queue = FIFOQueue(capacity, [rows.dtype], [shape], shared_name=shared_name, name=scope)
        enqueue = queue.enqueue_many([limit_epochs(shuffled(rows, seed) if shuffle else rows, num_epochs)])
        add_queue_runner(QueueRunner(queue, [enqueue], cancel_op=cancel_op))
        if summary_name is not None:
            summarize_fullness(summary_name, queue, capacity)
        return queue


def string_input_producer(
    string_tensor: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Operation | None = None,
) -> FIFOQueue:
    """A queue of strings, such as the names of files for a reader."""
    demand = "string_input_producer requires a non-null input tensor"
    if isinstance(string_tensor, list | tuple) and not string_tensor:
        raise ValueError(demand)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert(string_tensor, dtypes.string)
        strings = checked(strings, ops.size(strings) > 0, demand)
        label = f"fraction_of_{capacity}_full"
        return input_producer(strings, (), num_epochs, shuffle, seed, capacity, shared_name, label, scope, cancel_op)


def range_input_producer(
    limit: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the numbers from 0 to `limit` - 1."""
    with name_scope(name, "input_producer", [limit]) as scope:
        numbers, label = ops.range(0, limit, 1), f"fraction_of_{capacity}_full"
        return input_producer(numbers, (), num_epochs, shuffle, seed, capacity, shared_name, label, scope)


def slice_input_producer(
    tensor_list: Sequence[TensorLike],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Operand]:
    """One row of each tensor, all from the same place, and in each run from the next."""
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert(tensor) for tensor in tensor_list]
        if not tensors:
            raise ValueError("Expected at least one tensor in slice_input_producer")
        index = range_input_producer(
            ops.shape(tensors[0])[0], num_epochs, shuffle, seed, capacity, shared_name
        ).dequeue()
        return [ops.gather_v2(tensor, index, 0) for tensor in tensors]
