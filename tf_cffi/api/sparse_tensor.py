"""`SparseTensor`, its spec and its placeholder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes, shapes
from ..core.composite_values import SparseValue
from ..core.dtypes import DType, DTypeLike
from ..core.graph.operation import Output
from ..core.opdefs.attrs import Attrs
from ..core.operands import operators
from ..core.operands.composite import CompositeArray, CompositeArraySpec
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape, ShapeLike
from ..core.specs import TensorSpec
from ..dispatch import apply, beside, constant, constant_value, convert
from .assertions import checked

_KEEP_ZEROS = frozenset({"Abs", "ComplexAbs", "Erf", "Neg", "Sign", "Sqrt", "Square", "StopGradient", "Tanh"})


class SparseTensor(CompositeArray):
    """An array of `dense_shape` that is `values[i]` at `indices[i]`, and zero elsewhere."""

    __slots__ = ("__weakref__", "dense_shape", "dtype", "indices", "target", "values")

    indices: Operand
    values: Operand
    dense_shape: Operand

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: TensorLike) -> None:
        near = operands_in((indices, values, dense_shape))
        self.indices = convert(indices, dtypes.int64, near=near)
        self.values = convert(values, near=near)
        self.dense_shape = convert(dense_shape, dtypes.int64, near=near)
        self.dtype, self.target = self.values.dtype, self.values.target
        places, count, rank = self.indices.static_shape, self.values.static_shape, self.dense_shape.static_shape
        wanted = (*((None,) if count is None else count), *((None,) if rank is None else rank))
        if () in (count, rank) or len(wanted) != 2 or not shapes.compatible(places, wanted):
            raise ValueError(
                "A SparseTensor has indices of shape (count, rank), values of shape (count,) and a dense_shape of "
                f"shape (rank,), not {places}, {count} and {rank}"
            )
        if self.dense_shape is not dense_shape and isinstance(dense_shape, Operand) and dense_shape.is_plain:
            self.set_shape(known_sizes(dense_shape))  # a body's argument does not tell what it stands for

    @classmethod
    def from_outputs(cls, parts: Sequence[Operand], shape: Shape = None) -> SparseTensor:
        """For the parts that one op gave, which need no check. `shape` is what is known of the dense shape."""
        self = object.__new__(cls)
        self.indices, self.values, self.dense_shape = parts
        self.dtype, self.target = self.values.dtype, self.values.target
        if shape is not None and isinstance(self.dense_shape, Output):
            self.dense_shape.sizes = shape
            self.dense_shape.set_shape((len(shape),))
            self.indices.set_shape((None, len(shape)))
        return self

    @classmethod
    def from_value(cls, sparse_tensor_value: TensorLike) -> SparseTensor:
        """From a SparseValue or another SparseTensor."""
        value = sparse_tensor_value
        if not all(hasattr(value, part) for part in SparseValue._fields):
            raise TypeError(f"A SparseTensor or a SparseValue is needed, not {value!r:.200}")
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def static_shape(self) -> Shape:
        sizes = known_sizes(self.dense_shape)
        if sizes is None and (places := self.indices.static_shape) and places[1] is not None:
            return (None,) * places[1]
        return sizes

    def set_shape(self, shape: ShapeLike) -> None:
        declared, own = shapes.as_shape(shape), self.static_shape
        super().set_shape(declared)
        if declared is not None:
            pairs = zip(declared, own or declared, strict=True)
            self.from_outputs(self.parts, tuple([other if size is None else size for size, other in pairs]))

    @property
    def op(self) -> Any:
        return self.values.op

    @property
    def graph(self) -> Any:
        return self.values.op.graph

    @property
    def parts(self) -> list[Operand]:
        return [self.indices, self.values, self.dense_shape]

    @property
    def spec(self) -> SparseTensorSpec:
        return SparseTensorSpec(self.static_shape, self.dtype)

    def with_parts(self, parts: Sequence[Operand]) -> SparseTensor:
        return self.from_outputs(parts, None if parts[2].is_tensor else self.static_shape)

    def with_values(self, new_values: TensorLike | Callable[[Operand], Operand]) -> SparseTensor:
        """The same places with other values, or with what a function makes of the present ones."""
        values = new_values(self.values) if callable(new_values) else new_values
        return SparseTensor(self.indices, values, self.dense_shape)

    def with_entries(self, indices: Operand, values: Operand) -> SparseTensor:
        """A tensor of the same dense shape, from indices and values that fit it and each other."""
        if indices.target is values.target is self.dense_shape.target:
            return self.from_outputs((indices, values, self.dense_shape))
        return SparseTensor(indices, values, self.dense_shape)

    def as_value(self) -> SparseValue:
        return SparseValue(self.indices, self.values, self.dense_shape)

    def require_fit(self, fed: Sequence[TensorLike]) -> None:
        declared = getattr(self.dense_shape, "sizes", None)
        if declared and not shapes.compatible(declared, given := tuple(np.ravel(fed[2]).tolist())):
            raise ValueError(f"Cannot feed a value of the dense shape {given} for {self!r}")

    def numpy(self) -> SparseValue:
        return SparseValue(*[part.numpy() for part in self.parts])

    def as_input(self, as_handle: bool) -> Operand:
        raise TypeError(f"{self!r} cannot stand for a dense tensor: use tf.sparse.to_dense, or its `values`")

    def apply_to_values(self, op_type: str, inputs: Sequence[TensorLike], attrs: Attrs, name: str | None) -> Any:
        if op_type == "Mul" and not isinstance(inputs[0], CompositeArray):
            return self * inputs[0]
        return self.with_values(apply(op_type, [self.values], attrs, name)) if op_type in _KEEP_ZEROS else None

    def __mul__(self, other: TensorLike) -> SparseTensor:
        """With a dense tensor, which is broadcast to this shape."""
        return self.with_entries(self.indices, ops.sparse_dense_cwise_mul(*self.as_value(), other))

    __rmul__ = __mul__

    def __truediv__(self, other: TensorLike) -> SparseTensor:
        values, divisor = operators.as_fractions(self.values, other, lambda: self.target)
        return self.with_entries(
            self.indices, ops.sparse_dense_cwise_div(self.indices, values, self.dense_shape, divisor)
        )

    def __repr__(self) -> str:
        return f"<SparseTensor shape={self.static_shape} dtype={self.dtype.name}>"


def known_sizes(vector: Operand) -> Shape:
    """What is known before a run of the elements of a vector of sizes."""
    if (noted := getattr(vector, "sizes", None)) is not None:
        return tuple(noted)
    if (value := constant_value(vector)) is not None:
        return shapes.from_dims(value.ravel().tolist())
    if vector.op.type == "Shape":
        return vector.op.inputs[0].static_shape
    if vector.op.type == "Pack":
        sizes = map(constant_value, vector.op.inputs)
        return shapes.from_dims([-1 if size is None else size.item() for size in sizes])
    if vector.op.type in ("Cast", "Identity") and vector.op.inputs[0].dtype.is_integer:
        return known_sizes(vector.op.inputs[0])
    length = vector.static_shape
    return (None,) * length[0] if shapes.is_known(length) and length else None


def as_sparse(value: TensorLike) -> SparseTensor:
    return value if isinstance(value, SparseTensor) else SparseTensor.from_value(value)


def zero_of(dtype: DType) -> TensorLike:
    """What the empty places of a sparse or ragged tensor stand for."""
    return b"" if dtype is dtypes.string else np.zeros((), dtype.numpy)


class SparseTensorSpec(CompositeArraySpec):
    """The dtype and static dense shape of a SparseTensor."""

    def __init__(self, shape: ShapeLike = None, dtype: DTypeLike = dtypes.float32) -> None:
        self.__dict__.update(static_shape=shapes.as_shape(shape), dtype=dtypes.as_dtype(dtype))

    @property
    def parts(self) -> list[TensorSpec]:
        rank = None if self.static_shape is None else len(self.static_shape)
        return [
            TensorSpec((None, rank), dtypes.int64),
            TensorSpec((None,), self.dtype),
            TensorSpec((rank,), dtypes.int64),
        ]

    def with_parts(self, parts: Sequence[Operand]) -> SparseTensor:
        return SparseTensor.from_outputs(parts, self.static_shape)

    def parts_from(self, value: TensorLike) -> list[Operand]:
        if isinstance(value, SparseValue):
            value = SparseTensor(value.indices, convert(value.values, self.dtype), value.dense_shape)
        if not isinstance(value, SparseTensor):
            raise TypeError(f"{self} describes a SparseTensor, not {value!r:.200}")
        self.require_fit(value)
        wanted, parts = self.static_shape, value.parts
        if wanted is not None and shapes.common([wanted, value.static_shape]) != wanted:  # only a run can tell
            sizes, dims = ops.ensure_shape(value.dense_shape, (len(wanted),)), np.array(shapes.to_dims(wanted))
            fits = ops.all(ops.logical_or(ops.equal(sizes, dims), dims < 0), 0)
            parts[2] = checked(sizes, fits, f"A SparseTensor has to have the shape {wanted}, not", sizes)
        for index, spec in enumerate(() if value.target.is_eager else self.parts):
            if shapes.common([spec.static_shape, parts[index].static_shape]) != spec.static_shape:
                parts[index] = ops.ensure_shape(parts[index], spec.static_shape)
        return parts

    def store(self, value: SparseTensor) -> Operand:
        return ops.serialize_sparse(*value.as_value(), out_type=dtypes.variant)

    def store_rows(self, value: SparseTensor) -> Operand:
        return ops.serialize_many_sparse(*value.as_value(), out_type=dtypes.variant)

    def restore(self, stored: Operand) -> SparseTensor:
        return self.with_parts(ops.deserialize_sparse(stored, self.dtype))

    def __repr__(self) -> str:
        return f"SparseTensorSpec(shape={self.static_shape}, dtype={self.dtype!r})"


def sparse_placeholder(dtype: DTypeLike, shape: TensorLike = None, name: str | None = None) -> SparseTensor:
    """A sparse input of the graph. Feed it a SparseValue, or a tuple `(indices, values, dense_shape)`.

    With a complete `shape`, which may be a tensor, it is enough to feed its `indices` and `values`.
    """
    indices_name, values_name, shape_name = (name and f"{name}/{part}" for part in ("indices", "values", "shape"))
    with beside(shape):
        default = ops.cast(shape, dtypes.int64) if operands_in([shape]) else None
        spec = SparseTensorSpec(shape if default is None else known_sizes(default), dtype)
        if default is None and shapes.is_known(spec.static_shape):
            default = constant(np.array(spec.static_shape, np.int64))
        places, count, rank = (part.static_shape for part in spec.parts)
        return spec.with_parts(
            [
                ops.placeholder(dtypes.int64, places, indices_name),
                ops.placeholder(dtype, count, values_name),
                ops.placeholder(dtypes.int64, rank, shape_name)
                if default is None
                else ops.placeholder_with_default(default, rank, shape_name),
            ]
        )
