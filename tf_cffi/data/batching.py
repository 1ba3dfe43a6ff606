"""The methods of `Dataset` that stack elements and take them apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core import nest
from ..core.operands.composite import spec_of
from ..core.operands.target import TensorLike
from ..core.specs import TensorSpec
from ..dispatch import constant_value
from . import padding, size_limits
from .size_limits import flag, integer

if TYPE_CHECKING:
    from .datasets import Dataset


def batch(
    self: Dataset,
    batch_size: TensorLike,
    drop_remainder: TensorLike = False,
    num_parallel_calls: TensorLike | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
) -> Dataset:
    """Stacks consecutive elements. The last batch may be smaller, unless `drop_remainder` leaves it out.

    Batches are made one at a time and in order, whatever `num_parallel_calls` and `deterministic` allow.
    """
    size = integer(batch_size, "batch_size", 1)
    spec = _batched(self.element_spec, size, drop_remainder)
    # Fused with a map, or to drop a remainder, the kernel reserves a full batch.
    source = self if size_limits.is_harmless(size) else self._unfused()
    rows = size if flag(drop_remainder) is False else size_limits.batch_size_for(self, size, True)
    return self._step("BatchDatasetV2", [source, rows, flag(drop_remainder)], spec)


def padded_batch(
    self: Dataset,
    batch_size: TensorLike,
    padded_shapes: Any = None,
    padding_values: Any = None,
    drop_remainder: TensorLike = False,
    name: str | None = None,
) -> Dataset:
    """As `batch`, after padding each tensor at the ends of its axes: by default with zeros, to the longest.

    `padded_shapes` and `padding_values` have the structure of an element. A single value serves all tensors.
    """
    size = integer(batch_size, "batch_size", 1)
    specs, given = padding.for_each(self.element_spec, padded_shapes, "padded_shapes")
    padded = list(map(padding.padded_spec, specs, given))
    dims = list(map(padding.padded_sizes, padded, given))
    values = list(map(padding.padding_value, *padding.for_each(self.element_spec, padding_values, "padding_values")))
    spec = _batched(nest.pack(self.element_spec, padded), size, drop_remainder)
    rows = size_limits.batch_size_for(self, size, flag(drop_remainder) is not False)
    return self._step("PaddedBatchDatasetV2", [self, rows, dims, values, flag(drop_remainder)], spec)


def unbatch(self: Dataset, name: str | None = None) -> Dataset:
    """The rows of each element."""

    def stored_rows(*items: Any) -> Any:
        return nest.map_structure(lambda value: spec_of(value).store_rows(value), self._element_of(items))

    spec = nest.map_structure(lambda spec: spec.unbatched(), self.element_spec)
    is_dense = all(isinstance(spec, TensorSpec) for spec in nest.flatten(self.element_spec))
    return self._step("UnbatchDataset", [self if is_dense else self.map(stored_rows)], spec)


def _batched(element_spec: Any, size: size_limits.Integer, drop_remainder: TensorLike) -> Any:
    rows: TensorLike = constant_value(size) if flag(drop_remainder) is True else None
    return nest.map_structure(lambda spec: spec.batched(rows), element_spec)
