"""Tensors made from nothing: constants, placeholders, fills, ranges and one-hot rows."""

from __future__ import annotations

import contextlib
import functools
import math
import typing

import numpy as np

from .. import dispatch, ops
from ..core import dtypes
from ..core.arrays import Array, as_array
from ..core.buffers import MAX_NUMPY_RANK
from ..core.dtypes import DType, DTypeLike, as_dtype
from ..core.graph.operation import Output
from ..core.native import protos
from ..core.operands.conversion import dtype_of, operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import ShapeLike, as_shape, is_known
from ..core.tensor import EAGER, Tensor
from ..dispatch import beside, convert
from . import arrays
from .arguments import along, as_indices, as_operand, either, is_watched, named, rank_of, shape_input
from .casting import cast
from .math.elementwise import div_no_nan

# Above this many elements a Fill node keeps the graph smaller than a constant would.
_LARGEST_FILLED_CONSTANT = 1000


def constant(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: ShapeLike = None,
    name: str | None = None,
    verify_shape: bool = False,
) -> Operand:
    """A constant. With `shape`, the elements are laid out in that shape and the last one fills what remains."""
    if _may_need_gradient(value):
        return _differentiable_constant(value, dtype, shape, name, verify_shape)
    if shape is None:
        return dispatch.constant(value, dtype, name)
    array, dtype = as_array(value, None if dtype is None else as_dtype(dtype))
    sizes = tuple(shape_input(shape).tolist())
    if _missing(array.shape, sizes, verify_shape):
        as_shape(sizes)
        if dispatch.target_of(()) is not EAGER:
            protos.require_fit(math.prod(sizes) * array.itemsize, "A constant")
        given, array = array.ravel(), np.empty(math.prod(sizes), array.dtype)
        array[: given.size], array[given.size :] = given, given[-1:]
    return dispatch.constant(array.reshape(sizes), dtype, name)


def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Operand:
    """`value` as an input for ops: a variable is read, and a Python or NumPy value becomes a constant.

    Without a `dtype`, such a value gets the `dtype_hint` if it fits that.
    """
    hint = either("dtype_hint", dtype_hint, "preferred_dtype", preferred_dtype)
    if dtype is None and hint is not None and not operands_in([value]):
        hint, own = as_dtype(hint), dtype_of(value)
        if own.is_bool == hint.is_bool and (own.is_integer or not hint.is_integer):
            with contextlib.suppress(TypeError):
                return convert(value, hint, name=name)
    return convert(value, dtype, name=name)


def preferring(value: TensorLike, dtype: DType, *neighbours: object) -> Operand:
    """As `as_operand`, but a Python or NumPy value gets `dtype` if it fits that."""
    if isinstance(value, Operand):
        return value
    with beside(value, *neighbours):
        return convert_to_tensor(value, dtype_hint=dtype)


def placeholder(dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None) -> Output:
    """An input of the graph, which every run that needs it must feed."""
    return typing.cast(Output, ops.placeholder(dtype, shape, name))


def placeholder_with_default(input: TensorLike, shape: ShapeLike, name: str | None = None) -> Output:
    """An input of the graph that is `input` in the runs that do not feed it."""
    return typing.cast(Output, ops.placeholder_with_default(input, shape, name))


def fill(dims: TensorLike, value: TensorLike, name: str | None = None, layout: None = None) -> Operand:
    """A tensor of shape `dims` with the scalar `value` everywhere."""
    _require_no_layout(layout)
    return ops.fill(shape_input(dims), value, name)


def zeros(
    shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None, layout: None = None
) -> Operand:
    """A tensor of zeros (False for bool, empty for strings)."""
    _require_no_layout(layout)
    return _filled(shape, 0, as_dtype(dtype), name)


def ones(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None, layout: None = None) -> Operand:
    """A tensor of ones (True for bool)."""
    _require_no_layout(layout)
    return _filled(shape, 1, as_dtype(dtype), name)


def zeros_like(
    tensor: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Operand:
    """Zeros in the shape of `tensor`. With `optimize`, a known shape makes them independent of its value."""
    return _filled_like(as_operand(tensor), 0, dtype, name, optimize)


def ones_like(
    tensor: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Operand:
    """Ones in the shape of `tensor`. With `optimize`, a known shape makes them independent of its value."""
    return _filled_like(as_operand(tensor), 1, dtype, name, optimize)


def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Operand:
    """Numbers from `start` up to but excluding `limit`, by default in the widest dtype of the arguments."""
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        dtype = max(map(dtype_of, bounds), key=lambda candidate: (candidate.is_floating, candidate.size))
    start, limit, delta = (cast(b, dtype) if isinstance(b, Operand) else convert(b, dtype, near=bounds) for b in bounds)
    return ops.range(start, limit, delta, name)


def linspace(start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None, axis: int = 0) -> Operand:
    """`num` evenly spaced values from `start` to `stop`, both included, along a new `axis`."""
    with beside(start, stop, num):
        if not operands_in([stop]) and dtype_of(start).is_floating:
            start = convert(start)  # whose dtype a NumPy `stop` follows
        first, last = dispatch.convert_all(start, stop)
        if not (first.static_shape == last.static_shape and is_known(first.static_shape)):
            shape = ops.broadcast_args(ops.shape(first), ops.shape(last))
            first, last = ops.broadcast_to(first, shape), ops.broadcast_to(last, shape)
        first, last = ops.expand_dims(first, axis), ops.expand_dims(last, axis)
        count: TensorLike = (
            ops.reshape(cast(num, dtypes.int64), shape_input(())) if isinstance(num, Operand) else int(num)
        )
        steps = ops.maximum(count - 1, 1) if isinstance(num, Operand) else max(count - 1, 1)
        positions = along(range(count, dtype=dtypes.int64), axis, rank_of(first))
        # A session would turn a plain division by a constant into a less exact product.
        step = div_no_nan(last - first, cast(steps, first.dtype))
        first, last = cast(first, step.dtype), cast(last, step.dtype)
        # The ends are put in as they are, since the steps need not add up to them.
        inner = first + step * cast(positions, step.dtype)
        inner = ops.select_v2(ops.equal(positions, cast(steps, dtypes.int64)), last, inner)
        return ops.select_v2(ops.equal(positions, 0), first, inner, name)


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike | None = None,
    batch_shape: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Operand:
    """An identity matrix, or one for each position of `batch_shape`."""
    columns = num_rows if num_columns is None else num_columns
    with beside(num_rows, columns, batch_shape):
        if batch_shape is None:
            return one_hot(range(num_rows), columns, dtype=dtype, name=name)
        shape = ops.concat_v2([shape_input(batch_shape), shape_input([num_rows, columns])], 0)
        return ops.broadcast_to(eye(num_rows, columns, dtype=dtype), shape, name)


def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Operand:
    """`on_value` (1) at each index and `off_value` (0) elsewhere, along a new axis of length `depth`."""
    given = [value for value in (on_value, off_value) if value is not None]
    dtype = as_dtype(dtype) if dtype is not None else dtype_of(*given) if given else dtypes.float32
    near = (indices, depth, *given)
    on, off = (
        _scalar(default, dtype) if value is None else value for default, value in ((1, on_value), (0, off_value))
    )
    if given or dtype.is_quantized:
        on, off = convert(on, dtype, near=near), convert(off, dtype, near=near)
    return ops.one_hot(as_indices(indices, *near), depth, on, off, axis, name)


def sequence_mask(
    lengths: TensorLike,
    maxlen: TensorLike | None = None,
    dtype: DTypeLike | None = dtypes.bool_,
    name: str | None = None,
) -> Operand:
    """True at the first `lengths` positions of a new last axis, which is `maxlen` or the longest length long."""
    lengths = convert(lengths, near=(maxlen,))
    if maxlen is None:
        maxlen = ops.maximum(ops.max(ops.reshape(lengths, [-1]), 0), 0)
    with beside(lengths):
        positions = range(maxlen)
    return cast(
        positions < ops.expand_dims(cast(lengths, positions.dtype), -1), dtypes.bool_ if dtype is None else dtype, name
    )


def _require_no_layout(layout: object) -> None:
    if layout is not None:
        raise ValueError("layout must be None: there are no distributed tensors here")


def _may_need_gradient(value: TensorLike) -> bool:
    """Whether a copy of `value` would hide it from a tape, or from the gradient of the function being traced."""
    if not is_watched():
        return False
    return any(x.dtype.is_floating or x.dtype.is_complex or type(x) is not Tensor for x in operands_in([value]))


def _differentiable_constant(
    value: TensorLike, dtype: DTypeLike | None, shape: ShapeLike, name: str | None, verify_shape: bool
) -> Operand:
    result = convert(value)
    wanted = result.dtype if dtype is None else as_dtype(dtype)
    if wanted is not result.dtype:
        if isinstance(result, Tensor):
            as_array(result, wanted)  # refuses what would be lost
        elif not (wanted.is_complex or (wanted.is_floating and not result.dtype.is_complex)):
            raise TypeError(f"{value!r} may not fit {wanted.name} without loss: use tf.cast")
        result = cast(result, wanted)
    if shape is not None:
        sizes = tuple(shape_input(shape).tolist())
        if not is_known(result.static_shape):
            raise ValueError(f"{value!r} needs a known shape to become a constant of shape {sizes}: use tf.reshape")
        if _missing(result.static_shape, sizes, verify_shape):
            picks = np.minimum(np.arange(math.prod(sizes)), math.prod(result.static_shape) - 1)
            result = ops.gather_v2(ops.reshape(result, [-1]), picks, 0)
        result = ops.reshape(result, shape_input(sizes))
    return named(result, name)


def _missing(given: tuple[int, ...], wanted: tuple[int, ...], verify_shape: bool) -> int:
    """How many elements a constant of the `wanted` shape has beyond those of a value of the `given` one."""
    missing = math.prod(wanted) - math.prod(given)
    if (verify_shape and given != wanted) or (missing and 0 in given) or (missing < 0 and math.prod(given) > 1):
        raise ValueError(f"a value of shape {given} does not fit a constant of shape {wanted}")
    return missing


@functools.cache
def _scalar(number: int, dtype: DType) -> Array:
    if dtype is dtypes.string and number == 0:
        return np.array(b"", object)
    if dtype in (dtypes.string, dtypes.resource, dtypes.variant):
        raise TypeError(f"there is no {number} of dtype {dtype.name}")
    return np.array(number).astype(dtype.numpy)


def _filled(shape: TensorLike, number: int, dtype: DType, name: str | None) -> Operand:
    sizes, scalar = shape_input(shape), _scalar(number, dtype)
    if not isinstance(sizes, Operand):
        as_shape(dims := sizes.tolist())
        if math.prod(dims) <= _LARGEST_FILLED_CONSTANT and len(dims) <= MAX_NUMPY_RANK:
            return dispatch.constant(np.full(sizes, scalar), dtype, name)
    return ops.fill(sizes, convert(scalar, dtype, near=(sizes,)), name)


def _filled_like(tensor: Operand, number: int, dtype: DTypeLike | None, name: str | None, optimize: bool) -> Operand:
    dtype = tensor.dtype if dtype is None else as_dtype(dtype)
    if optimize and tensor.target is not EAGER and is_known(tensor.static_shape) and dtype is not dtypes.variant:
        with beside(tensor):
            return _filled(tensor.static_shape, number, dtype, name)
    if dtype is tensor.dtype:
        return ops.ones_like(tensor, name) if number else ops.zeros_like(tensor, name)
    return _filled(arrays.shape(tensor, optimize=optimize), number, dtype, name)
