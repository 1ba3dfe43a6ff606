"""`RaggedTensor`, the result of functions whose rows differ in length, and its spec."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes, shapes
from ..core.composite_values import RaggedValue, check_row_splits
from ..core.dtypes import DType, DTypeLike
from ..core.opdefs import traits
from ..core.opdefs.attrs import Attrs
from ..core.operands import operators
from ..core.operands.composite import CompositeArray, CompositeArraySpec
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape, ShapeLike
from ..core.specs import TensorSpec
from ..dispatch import apply, convert
from .arguments import as_operand
from .assertions import checked
from .sparse_tensor import SparseTensor, zero_of

_ELEMENTWISE = traits.Family(
    "Abs Add AddV2 Ceil Cos Equal Erf Exp Floor FloorDiv FloorMod Greater GreaterEqual IsFinite IsNan Less LessEqual "
    "Log Log1p Logical.* Maximum Minimum Mul Neg NotEqual Pow RealDiv Relu Round Rsqrt Sigmoid Sign Sin Sqrt Square "
    "StopGradient Sub Tanh"
)


class RaggedTensor(CompositeArray):
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. For deeper nesting, `values` is ragged too."""

    __slots__ = ("__weakref__", "dtype", "row_splits", "target", "values")

    values: Operand
    row_splits: Operand

    def __init__(self, values: TensorLike, row_splits: TensorLike) -> None:
        """It trusts a tensor of `row_splits`, which `from_row_splits` checks."""
        if not operands_in([row_splits]):
            check_row_splits(row_splits, values)
        if isinstance(values, RaggedValue):
            values = RaggedTensor(*values)
        self.values = values if isinstance(values, RaggedTensor) else convert(values, near=[row_splits])
        self.row_splits = _partition(row_splits, self.values)
        self.dtype, self.target = self.values.dtype, self.row_splits.target
        if self.values.static_shape == () or self.row_splits.static_shape == (0,):
            raise ValueError("A RaggedTensor needs values that are not a scalar, and at least one row split")

    @classmethod
    def from_row_splits(
        cls, values: TensorLike, row_splits: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        rows = cls(values, _partition(row_splits, values))
        if not validate:
            return rows
        splits, count = rows.row_splits, _row_count(rows.values, rows.row_splits.dtype)
        ends = ops.equal(splits[0], 0) & ops.equal(splits[-1], count)
        rises = ops.all(splits[:-1] <= splits[1:], 0)
        demand = "The row splits have to rise from 0 to the number of values, unlike"
        # A session folds constants before it checks them, and a kernel aborts on a split far beyond the values.
        return cls(rows.values, ops.minimum(checked(splits, ends & rises, demand, splits), count))

    @classmethod
    def from_row_lengths(
        cls, values: TensorLike, row_lengths: TensorLike, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        ends = ops.cumsum(_partition(row_lengths, values), 0)
        return cls.from_row_splits(values, ops.pad(ends, [[1, 0]]), name, validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: TensorLike,
        value_rowids: TensorLike,
        nrows: TensorLike | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """`value_rowids` has the row of each value, in rising order."""
        rows = _partition(value_rowids, values)
        if validate:
            rows = checked(rows, ops.all(rows[:-1] <= rows[1:], 0), "The row ids have to be sorted, unlike", rows)
        count = ops.maximum(ops.max(rows, 0), -1) + 1 if nrows is None else convert(nrows, near=[rows])
        lengths = ops.unsorted_segment_sum(ops.ones_like(rows), rows, count)
        return cls.from_row_lengths(values, lengths, name, validate)

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: str | None = None, row_splits_dtype: DTypeLike = dtypes.int64
    ) -> RaggedTensor:
        """The values of each row of a sparse matrix, whose indices are in order."""
        st_input.set_shape((None, None))
        ids = operators.cast(st_input.indices[:, 0], dtypes.as_dtype(row_splits_dtype))
        rows = cls.from_value_rowids(st_input.values, ids, st_input.dense_shape[0])
        rows.set_shape(((st_input.static_shape or (None,))[0], None))
        return rows

    @property
    def static_shape(self) -> Shape:
        inner, (splits,) = self.values.static_shape, self.row_splits.static_shape or (None,)
        return inner and (splits and splits - 1, None, *inner[1:])

    def set_shape(self, shape: ShapeLike) -> None:
        declared = shapes.as_shape(shape)
        super().set_shape(declared)
        if declared is not None:
            self.row_splits.set_shape((None if declared[0] is None else declared[0] + 1,))
            self.values.set_shape((None, *declared[2:]))

    @property
    def flat_values(self) -> Operand:
        return self.parts[0]

    @property
    def nested_row_splits(self) -> tuple[Operand, ...]:
        """From the outermost to the innermost."""
        return self.row_splits, *(self.values.nested_row_splits if isinstance(self.values, RaggedTensor) else ())

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def parts(self) -> list[Operand]:
        values = self.values
        return [values.flat_values if isinstance(values, RaggedTensor) else values, *self.nested_row_splits]

    @property
    def spec(self) -> RaggedTensorSpec:
        return RaggedTensorSpec(self.static_shape, self.dtype, self.ragged_rank, self.row_splits.dtype)

    def nrows(self, out_type: DTypeLike | None = None, name: str | None = None) -> Operand:
        return ops.size(self.row_splits, self.row_splits.dtype if out_type is None else out_type) - 1

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Operand:
        """The size along `axis` of each row. Beyond the first ragged axis, these are ragged too."""
        shape, values = self.static_shape, self.values
        if axis < 0 and shape is None:
            raise ValueError(f"{self!r} has no known rank, so it takes no negative axis")
        axis = axis if shape is None else shapes.positive_axis(axis, len(shape))
        if axis < 2:
            return self.row_splits[1:] - self.row_splits[:-1] if axis else self.nrows()
        if isinstance(values, RaggedTensor):
            return self.with_values(values.row_lengths(axis - 1))
        sizes = ops.shape(values, self.row_splits.dtype)
        return self.with_values(ops.fill(sizes[: axis - 1], sizes[axis - 1]))

    def value_rowids(self, name: str | None = None) -> Operand:
        """The row of each of `values`."""
        places = ops.range(0, _row_count(self.values, self.row_splits.dtype), 1)
        rows = ops.upper_bound(self.row_splits[None, 1:], places[None], self.row_splits.dtype)[0]
        rows.set_shape((self.values.static_shape or (None,))[:1])
        return rows

    def with_values(self, new_values: TensorLike | Callable[[Operand], Operand]) -> RaggedTensor:
        """The same rows of other values, or of what a function makes of the flat ones."""
        return RaggedTensor(
            self.values.with_values(new_values) if callable(new_values) else new_values, self.row_splits
        )

    def to_tensor(self, default_value: TensorLike = None, name: str | None = None, shape: TensorLike = None) -> Operand:
        """The rows padded with `default_value`, or with zeros. `shape` cuts or pads the axes whose size it gives."""
        values, *splits = self.parts
        if default_value is None:
            default_value = zero_of(self.dtype)
        sizes: TensorLike
        if operands_in([shape]):
            mixed = shape if isinstance(shape, Operand) else [-1 if size is None else size for size in shape]
            sizes, wanted = operators.cast(convert(mixed), dtypes.int64), None
        else:
            wanted = shapes.as_shape(shape)
            sizes = np.array(-1 if wanted is None else shapes.to_dims(wanted), np.int64)
        dense = ops.ragged_tensor_to_tensor(sizes, values, default_value, splits, ["ROW_SPLITS"] * len(splits), name)
        if not (dense.is_tensor or isinstance(sizes, Operand)) and (own := self.static_shape):
            dense.set_shape([a if b is None else b for a, b in zip(own, wanted or own, strict=True)])
        return dense

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        values, *splits = self.parts
        return SparseTensor.from_outputs(ops.ragged_tensor_to_sparse(splits, values, name))

    def to_list(self) -> list[Any]:
        return self.numpy().to_list()

    def numpy(self) -> RaggedValue:
        return RaggedValue(self.values.numpy(), self.row_splits.numpy())

    def as_value(self) -> RaggedValue:
        values = self.values
        return RaggedValue(values.as_value() if isinstance(values, RaggedTensor) else values, self.row_splits)

    def as_input(self, as_handle: bool) -> Operand:
        raise TypeError(f"{self!r} cannot stand for a dense tensor: use its `to_tensor()`, or its `values`")

    def apply_to_values(self, op_type: str, inputs: Sequence[TensorLike], attrs: Attrs, name: str | None) -> Any:
        """The other inputs have to be scalars, or to share these very row splits."""
        flat = [x.values if isinstance(x, RaggedTensor) and x.row_splits is self.row_splits else x for x in inputs]
        others = [x for x, given in zip(flat, inputs, strict=True) if x is given]
        if op_type in _ELEMENTWISE and all(as_operand(x, self).static_shape == () for x in others):
            return self.with_values(apply(op_type, flat, attrs, name))
        return None

    def __getitem__(self, key: Any) -> Operand:
        """One row, which further keys index, or a range of rows."""
        first, *rest = key if isinstance(key, tuple) else (key,)
        if not isinstance(first, slice):
            row = self.values[self.row_splits[:-1][first] : self.row_splits[1:][first]]
            return row[tuple(rest)] if rest else row
        if rest or first.step is not None:
            raise TypeError(f"A RaggedTensor gives a row or a range of rows, not {key!r}: use its `to_tensor()`")
        starts, ends = self.row_splits[:-1][first], self.row_splits[1:][first]
        start = ops.sum(starts[:1], 0)  # 0 if there is no row
        splits = ops.pad(ends - start, [[1, 0]])
        return RaggedTensor(self.values[start : start + splits[-1]], splits)

    def __iter__(self) -> Iterator[Operand]:
        rows = (self.static_shape or (None,))[0]
        if rows is None:
            raise TypeError(f"Cannot iterate over {self!r}: its number of rows is not known")
        return (self[index] for index in range(rows))

    def __truediv__(self, other: TensorLike) -> Operand:
        if isinstance(other, RaggedTensor) or as_operand(other, self).static_shape != ():
            return super().__truediv__(other)
        return self.with_values(self.values / other)  # which makes fractions of integers

    def __eq__(self, other: Any) -> Any:
        """With a Python scalar, it compares the values. Otherwise it equals only itself."""
        return ops.equal(self, other) if np.isscalar(other) else self is other

    def __ne__(self, other: Any) -> Any:
        return ops.not_equal(self, other) if np.isscalar(other) else self is not other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<RaggedTensor shape={self.static_shape} dtype={self.dtype.name}>"


def _partition(value: TensorLike, near: TensorLike) -> Operand:
    """A vector that says which values are in which row."""
    has_dtype = isinstance(value, np.ndarray) and value.dtype == np.int32
    vector = convert(value, None if has_dtype or operands_in([value]) else dtypes.int64, near=[near])
    if vector.dtype not in (dtypes.int32, dtypes.int64):
        raise TypeError(f"The rows of a RaggedTensor are given by int32 or int64, not by {vector!r}")
    if not shapes.compatible(vector.static_shape, (None,)):
        raise ValueError(f"The rows of a RaggedTensor are given by a vector, not by {vector!r}")
    return vector


def _row_count(values: Operand, dtype: DType) -> Operand:
    return values.nrows(dtype) if isinstance(values, RaggedTensor) else ops.shape(values, dtype)[0]


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class RaggedTensorSpec(CompositeArraySpec):
    """The dtype, static shape and depth of a RaggedTensor. With a `ragged_rank` of 0, it is a dense row of one."""

    ragged_rank: int
    row_splits_dtype: DType

    def __init__(
        self,
        shape: ShapeLike = None,
        dtype: DTypeLike = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeLike = dtypes.int64,
        flat_values_spec: None = None,
    ) -> None:
        if flat_values_spec is not None:
            raise ValueError("flat_values_spec must be None: the flat values are a dense tensor")
        sizes = shapes.as_shape(shape)
        if ragged_rank is None:
            if sizes is None:
                raise ValueError("A RaggedTensorSpec needs a ragged_rank, or a shape of known rank")
            ragged_rank = len(sizes) - 1
        if ragged_rank < 0 or (sizes is not None and ragged_rank >= len(sizes)):
            raise ValueError(f"A ragged tensor of shape {sizes} cannot have the ragged_rank {ragged_rank}")
        self.__dict__.update(static_shape=sizes, dtype=dtypes.as_dtype(dtype), ragged_rank=ragged_rank)
        self.__dict__.update(row_splits_dtype=dtypes.as_dtype(row_splits_dtype))

    def with_shape(self, shape: ShapeLike) -> RaggedTensorSpec:
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank, self.row_splits_dtype)

    @property
    def parts(self) -> list[TensorSpec]:
        sizes, depth = self.static_shape, self.ragged_rank
        if not depth:
            return [TensorSpec(sizes, self.dtype)]
        lengths = [None if not sizes or sizes[0] is None else sizes[0] + 1, *[None] * (depth - 1)]
        splits = [TensorSpec((length,), self.row_splits_dtype) for length in lengths]
        return [TensorSpec(sizes and (None, *sizes[depth + 1 :]), self.dtype), *splits]

    def with_parts(self, parts: Sequence[Operand]) -> Operand:
        values, *splits = parts
        for part, spec in zip(parts, self.parts, strict=True) if not values.is_tensor else ():
            part.set_shape(spec.static_shape)
        for row_splits in reversed(splits):
            values = RaggedTensor(values, row_splits)
        return values

    def parts_from(self, value: TensorLike) -> list[Operand]:
        if isinstance(value, RaggedValue):
            value = RaggedTensor(*value)
        if not self.ragged_rank:
            return [convert(value, self.dtype)]
        if not isinstance(value, RaggedTensor) or value.ragged_rank != self.ragged_rank:
            raise TypeError(f"{value!r:.200} does not fit {self}")
        self.require_fit(value)
        return [
            part if shapes.common([part.static_shape, wanted]) == wanted else ops.ensure_shape(part, wanted)
            for part, wanted in zip(value.parts, [spec.static_shape for spec in self.parts], strict=True)
        ]

    def store(self, value: Operand) -> Operand:
        return self._encoded(value, False)

    def store_rows(self, value: Operand) -> Operand:
        return self._encoded(value, True)

    def _encoded(self, value: Operand, by_rows: bool) -> Operand:
        values, *splits = value.parts if isinstance(value, RaggedTensor) else [value]
        attrs = {"batched_input": by_rows, "Tsplits": self.row_splits_dtype}  # there may be no splits to tell it
        encoded: Operand = apply("RaggedTensorToVariant", (splits, values), attrs)
        return encoded

    def restore(self, stored: Operand) -> Operand:
        splits, values = ops.ragged_tensor_from_variant(stored, -1, self.ragged_rank, self.dtype, self.row_splits_dtype)
        return self.with_parts([values, *splits])

    def batched(self, rows: int | None) -> RaggedTensorSpec:
        sizes = self.static_shape and (rows, None, *self.static_shape[1:])
        return RaggedTensorSpec(sizes, self.dtype, self.ragged_rank + 1, self.row_splits_dtype)

    def unbatched(self) -> RaggedTensorSpec:
        sizes = self.static_shape and self.static_shape[1:]
        return RaggedTensorSpec(sizes, self.dtype, self.ragged_rank - 1, self.row_splits_dtype)

    def __repr__(self) -> str:
        return f"RaggedTensorSpec(shape={self.static_shape}, dtype={self.dtype!r}, ragged_rank={self.ragged_rank})"
