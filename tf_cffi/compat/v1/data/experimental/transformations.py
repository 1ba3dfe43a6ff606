"""Functions for `Dataset.apply`. TensorFlow fuses the steps by itself where that gains."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from .....core.operands.target import TensorLike
from .....data import AUTOTUNE as AUTOTUNE
from .....data import Dataset

Transformation: TypeAlias = Callable[[Dataset], Dataset]


def _applying(method: Callable[..., Dataset]) -> Callable[..., Transformation]:
    def transformation(*arguments: Any, **keywords: Any) -> Transformation:
        return lambda dataset: method(dataset, *arguments, **keywords)

    transformation.__doc__ = method.__doc__
    return transformation


bucket_by_sequence_length = _applying(Dataset.bucket_by_sequence_length)
enumerate_dataset = _applying(Dataset.enumerate)
group_by_window = _applying(Dataset.group_by_window)
ignore_errors = _applying(Dataset.ignore_errors)
scan = _applying(Dataset.scan)
take_while = _applying(Dataset.take_while)
unbatch = _applying(Dataset.unbatch)
cardinality = Dataset.cardinality


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: TensorLike,
    num_parallel_batches: TensorLike = None,
    drop_remainder: bool = False,
    num_parallel_calls: TensorLike = None,
) -> Transformation:
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("num_parallel_batches and num_parallel_calls are mutually exclusive")
    calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: TensorLike,
    block_length: TensorLike = 1,
    sloppy: bool = False,
    buffer_output_elements: TensorLike = None,
    prefetch_input_elements: TensorLike = None,
) -> Transformation:
    """With `sloppy` the order may vary. TensorFlow chooses the sizes of the buffers."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, cycle_length, not sloppy)


def shuffle_and_repeat(buffer_size: TensorLike, count: TensorLike = None, seed: int | None = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)
