"""Matrix products, contractions and norms."""

from __future__ import annotations

import functools
import re
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes
from ..core.dtypes import DType, DTypeLike
from ..core.operands.operand import Operand
from ..core.operands.operators import are_matrices
from ..core.operands.target import TensorLike
from ..core.shapes import positive_axis
from ..dispatch import apply, convert, convert_all, peek_constant
from .arguments import as_dense, as_operand, either, named, size_of, static_axes, within_shape
from .axis_sizes import product, reshaped, sizes_of, static_size
from .casting import cast
from .math import elementwise
from .math.reductions import reduce_max, reduce_sum

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_EQUATION = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")
_LABEL = re.compile(r"\.\.\.|[a-zA-Z]")


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: DTypeLike | None = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Operand:
    """The matrix product over the last two axes; earlier axes broadcast. `*_is_sparse` and `grad_*` do nothing."""
    if not (isinstance(a, Operand) and isinstance(b, Operand)):
        a, b = convert_all(a, b)
    plain = are_matrices(a, b) and output_type is None
    if transpose_a or transpose_b or adjoint_a or adjoint_b:
        if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
            raise ValueError("a matrix can be transposed or adjoint, but not both")
        # MatMul can only transpose and BatchMatMul only take adjoints; a conjugate turns one into the other.
        if adjoint_a if plain else transpose_a:
            a = elementwise.conj(a)
        if adjoint_b if plain else transpose_b:
            b = elementwise.conj(b)
        transpose_a, transpose_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    elif plain:  # the commonest call, spared the cost of four attributes
        return apply("MatMul", (a, b), {}, name)
    if plain:
        return ops.mat_mul(a, b, transpose_a, transpose_b, name=name)
    if output_type is None:
        return ops.batch_mat_mul_v2(a, b, transpose_a, transpose_b, name=name)
    return ops.batch_mat_mul_v3(a, b, output_type, transpose_a, transpose_b, name=name)


def einsum(equation: str, *inputs: TensorLike, name: str | None = None, optimize: str = "greedy") -> Operand:
    """A sum of products in Einstein's notation, as in NumPy.

    Several inputs are contracted from left to right, whatever `optimize` says.
    """
    *steps, last = _contractions(equation, len(inputs))
    operands = convert_all(*inputs) if steps else list(inputs)
    for step in steps:
        operands[:2] = [ops.einsum(operands[:2], step)]
    return ops.einsum(operands, last, name)


@functools.lru_cache(maxsize=256)
def _contractions(equation: str, count: int) -> list[str]:
    """The equation as several of at most two inputs, each of which takes the result of the one before."""
    match = _EQUATION.fullmatch("".join(equation.split()))
    if match is None:
        raise ValueError(f"{equation!r} is not an einsum equation such as 'ij,jk->ik'")
    terms, output = match[1].split(","), match[2]
    if len(terms) != count:
        raise ValueError(f"{equation!r} describes {len(terms)} inputs, but {count} were given")
    labels = _LABEL.findall(match[1])
    if output is None:
        output = "".join(sorted({label for label in labels if label == "..." or labels.count(label) == 1}))
    if unknown := set(output) - set(match[1]) - {"."}:
        raise ValueError(f"the output of {equation!r} has labels that no input has: {sorted(unknown)}")
    steps = []
    while len(terms) > 2:
        needed = {"...", *output, *"".join(terms[2:])}
        kept = "".join(label for label in dict.fromkeys(_LABEL.findall(terms[0] + terms[1])) if label in needed)
        steps.append(f"{terms[0]},{terms[1]}->{kept}")
        terms[:2] = [kept]
    return [*steps, f"{','.join(terms)}->{output}"]


def tensordot(a: TensorLike, b: TensorLike, axes: TensorLike, name: str | None = None) -> Operand:
    """Contracts the last `axes` axes of `a` with the first of `b`, or the axes `axes[0]` with `axes[1]`."""
    a, b = convert_all(a, b)
    if isinstance(axes, (int, np.integer)):
        if axes < 0 or any(x.static_shape is not None and axes > len(x.static_shape) for x in (a, b)):
            raise ValueError(f"cannot contract {axes} axes of shapes {a.static_shape} and {b.static_shape}")
        axes = list(range(-axes, 0)), list(range(axes))
    elif not isinstance(axes, Operand) and len(axes) != 2:
        raise ValueError(f"axes must be an int, or a pair of the axes of a and those of b, not {axes!r}")
    if (
        a.static_shape is None
        or b.static_shape is None
        or peek_constant(axes[0]) is None
        or peek_constant(axes[1]) is None
    ):
        return _tensordot_at_run_time(a, b, axes[0], axes[1], name)
    a_rank, b_rank = len(a.static_shape), len(b.static_shape)
    a_axes, b_axes = static_axes(axes[0], "tensordot"), static_axes(axes[1], "tensordot")
    a_axes, b_axes = [positive_axis(i, a_rank) for i in a_axes], [positive_axis(i, b_rank) for i in b_axes]
    if not len(a_axes) == len(b_axes) == len(set(a_axes)) == len(set(b_axes)):
        raise ValueError(f"tensordot needs equally many distinct axes on each side, not {a_axes} and {b_axes}")
    if a_axes == [a_rank - 1] and b_rank == 2:  # the commonest case, in which MatMul is much quicker than Einsum
        return _rows_times_matrix(a, b, b_axes == [1], name)
    a_labels, b_labels = list(string.ascii_lowercase[:a_rank]), list(string.ascii_uppercase[:b_rank])
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        b_labels[b_axis] = a_labels[a_axis]
    free = [label for label in a_labels + b_labels if (label in a_labels) != (label in b_labels)]
    return ops.einsum([a, b], f"{''.join(a_labels)},{''.join(b_labels)}->{''.join(free)}", name)


def _rows_times_matrix(a: Operand, b: Operand, transpose_b: bool, name: str | None) -> Operand:
    assert a.static_shape is not None
    if len(a.static_shape) == 2:
        return matmul(a, b, transpose_b=transpose_b, name=name)
    leading = sizes_of(a, None, -1)
    rows = matmul(reshaped(a, [product(leading), size_of(a, -1)]), b, transpose_b=transpose_b)
    width = size_of(rows, 1)
    result = reshaped(rows, leading, [width], name=name)
    result.set_shape([*a.static_shape[:-1], static_size(width)])
    return result


def _tensordot_at_run_time(a: Operand, b: Operand, a_axes: TensorLike, b_axes: TensorLike, name: str | None) -> Operand:
    matrices, free_sizes = [], []
    for x, axes in (a, a_axes), (b, b_axes):
        free, listed = _other_and_listed_axes(x, axes)
        sizes = [ops.gather_v2(ops.shape(x), part, 0) for part in (free, listed)]
        moved = ops.transpose(x, ops.concat_v2([free, listed], 0))
        matrices.append(ops.reshape(moved, [ops.prod(part, 0) for part in sizes]))
        free_sizes.append(sizes[0])
    return ops.reshape(ops.mat_mul(matrices[0], matrices[1], transpose_b=True), ops.concat_v2(free_sizes, 0), name)


def _other_and_listed_axes(x: Operand, axes: TensorLike) -> tuple[Operand, Operand]:
    """The axes of `x` that are not among `axes`, and those that are, as vectors that count from the start."""
    axes = cast(axes, dtypes.int32) if isinstance(axes, Operand) else convert(axes, dtypes.int32, near=(x,))
    rank = ops.rank(x)
    listed = ops.reshape(ops.select_v2(axes < 0, axes + rank, axes), [-1])
    return ops.list_diff(ops.range(0, rank, 1), listed)[0], listed


def norm(
    tensor: TensorLike,
    ord: float | str = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Operand:
    """The `ord`-norm of all elements, of the vectors along one axis, or of the matrices along a pair of axes."""
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    x = convert(tensor)
    axes = None if axis is None else static_axes(axis, "norm")
    if axes is not None and len(axes) != 1 and ord not in ("euclidean", "fro"):
        result = _induced_norm(x, ord, axes, keepdims)
    elif ord in ("euclidean", 2) or (ord == "fro" and axes is not None and len(axes) == 2):
        squares = reduce_sum(elementwise.squared_magnitude(x), axes, keepdims)
        # The root has an infinite slope at zero, so it must not see one.
        tiny = float(_float_limits(x.dtype).tiny)
        result = cast(ops.select_v2(ops.equal(squares, 0), 0, ops.sqrt(ops.maximum(squares, tiny))), x.dtype)
    elif isinstance(ord, str) or ord <= 0:
        raise ValueError(f"ord must be 'euclidean' or a positive number for a vector norm, not {ord!r}")
    elif ord in (1, np.inf):
        result = (reduce_sum if ord == 1 else reduce_max)(elementwise.abs(x), axes, keepdims)
    else:
        result = reduce_sum(elementwise.abs(x) ** ord, axes, keepdims) ** (1 / ord)
    return named(result, name)


def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: TensorLike | None = None, name: str | None = None
) -> Operand:
    """`t`, scaled down where its Euclidean norm along `axes` exceeds `clip_norm`."""

    def clipped(values: Operand) -> Operand:
        values = convert(values, near=(clip_norm, axes))
        limit, is_unlimited = clip_norm, None
        if isinstance(limit, (int, float, np.number)):
            if limit == np.inf or limit > float(_float_limits(values.dtype).max):
                return ops.identity(values, name)
            limit = max(limit, 0)
        else:
            limit = within_shape(cast(ops.maximum(as_operand(limit, values), 0), values.dtype), values)
            is_unlimited = ops.is_inf(limit)
            limit = ops.select_v2(is_unlimited, 1, limit)
        squares = reduce_sum(ops.square(values), axes, keepdims=True)
        # The root has an infinite slope at zero, so it must not see one.
        positive = squares > 0
        length = ops.select_v2(positive, ops.sqrt(ops.select_v2(positive, squares, 1)), squares)
        if is_unlimited is None:
            return ops.real_div(values * limit, ops.maximum(length, limit), name)
        result = ops.select_v2(is_unlimited, values, values * limit / ops.maximum(length, limit), name)
        result.set_shape(values.static_shape)
        return result

    return as_dense(t, clip_norm, axes).with_values(clipped)


def _float_limits(dtype: DType) -> np.finfo[Any]:
    if not (dtype.is_floating or dtype.is_complex):
        raise TypeError(f"a Euclidean norm needs real or complex numbers, not {dtype.name}: cast them first")
    return np.finfo(np.float32 if dtype is dtypes.bfloat16 else dtype.numpy)  # the two have one range


def _induced_norm(x: Operand, order: float | str, axes: list[int], keepdims: bool | None) -> Operand:
    if len(axes) != 2 or order not in (1, 2, np.inf):
        raise ValueError(f"a matrix norm needs two axes and ord 'euclidean', 'fro', 1, 2 or inf, not {axes}, {order!r}")
    if order != 2:
        return reduce_max(reduce_sum(elementwise.abs(x), axes[0 if order == 1 else 1], keepdims=True), axes, keepdims)
    if x.static_shape is None:
        order_of_axes: TensorLike = ops.concat_v2(list(_other_and_listed_axes(x, axes)), 0)
    else:
        axes = [positive_axis(axis, len(x.static_shape)) for axis in axes]
        order_of_axes = [axis for axis in range(len(x.static_shape)) if axis not in axes] + axes
    result = ops.max(elementwise.abs(ops.svd(ops.transpose(x, order_of_axes), compute_uv=False)[0]), -1)
    if not keepdims:
        return result
    back = np.argsort(order_of_axes) if x.static_shape is not None else ops.invert_permutation(order_of_axes)
    return ops.transpose(result[..., None, None], back)
