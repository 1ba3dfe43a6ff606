"""Checks of values. `data` is what a failure shows in place of the operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .... import ops
from ....api import debugging
from ....api.arguments import either
from ....core import dtypes
from ....core.dtypes import DType, DTypeLike
from ....core.graph.operation import Operation
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert, peek_constant

Data = Sequence[TensorLike] | None


def _assert_all(
    holds: Operand, data: Sequence[TensorLike], summarize: int | None, message: str | None, name: str | None
) -> Operation | None:
    return debugging.Assert(holds, list(data) if message is None else [message, *data], summarize, name)


def _comparison(
    check: Callable[..., Operation | None], test: Callable[..., Operand]
) -> Callable[..., Operation | None]:
    def compare(
        x: TensorLike,
        y: TensorLike,
        data: Data = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation | None:
        if data is None:
            return check(x, y, message, summarize, name)
        return _assert_all(test(x, y), data, summarize, message, name)

    compare.__name__, compare.__doc__ = check.__name__, check.__doc__
    return compare


def _with_zero(compare: Callable[..., Operation | None]) -> Callable[..., Operation | None]:
    def check_sign(
        x: TensorLike,
        data: Data = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation | None:
        return compare(convert(x), 0, data, summarize, message, name)

    return check_sign


assert_equal = _comparison(debugging.assert_equal, ops.equal)
assert_greater = _comparison(debugging.assert_greater, ops.greater)
assert_greater_equal = _comparison(debugging.assert_greater_equal, ops.greater_equal)
assert_less = _comparison(debugging.assert_less, ops.less)
assert_less_equal = _comparison(debugging.assert_less_equal, ops.less_equal)
assert_negative = _with_zero(assert_less)
assert_non_negative = _with_zero(assert_greater_equal)
assert_non_positive = _with_zero(assert_less_equal)
assert_positive = _with_zero(assert_greater)


def assert_none_equal(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation | None:
    shown = ["Condition x != y did not hold element-wise:", "x =", x, "y =", y] if data is None else data
    return _assert_all(ops.not_equal(x, y), shown, summarize, message, name)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation | None:
    """A failure shows `x` and `y`, whatever `data` is."""
    return debugging.assert_near(x, y, rtol, atol, message, summarize, name)


def assert_rank(
    x: TensorLike,
    rank: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation | None:
    """A failure shows the shape, whatever `data` is."""
    return debugging.assert_rank(x, rank, message, name)


def assert_rank_at_least(
    x: TensorLike,
    rank: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation | None:
    return _check_rank(convert(x), ops.greater_equal, np.greater_equal, rank, data, summarize, message, name)


def assert_rank_in(
    x: TensorLike,
    ranks: Sequence[TensorLike],
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation | None:
    return _check_rank(convert(x), ops.equal, np.equal, list(ranks), data, summarize, message, name)


def _check_rank(
    x: Operand,
    test: Callable[..., Operand],
    test_now: np.ufunc,
    ranks: TensorLike,
    data: Data,
    summarize: int | None,
    message: str | None,
    name: str | None,
) -> Operation | None:
    """Checks that the rank passes the test with one of `ranks`. Where that is known now, failing is a ValueError."""
    demand, known = f"must have a rank that is {test_now.__name__} to", peek_constant(ranks)
    if known is not None and x.static_shape is not None and not test_now(len(x.static_shape), known).any():
        raise ValueError(f"{message or ''} {x!r:.200} {demand} {known}".lstrip())
    holds = ops.any(ops.reshape(test(ops.rank(x), ranks), [-1]), 0)
    shown = [f"The tensor {demand}", ranks, "but it has the shape", ops.shape(x)] if data is None else data
    return _assert_all(holds, shown, summarize, message, name)


def assert_type(
    tensor: TensorLike, tf_type: DTypeLike, message: str | None = None, name: str | None = None
) -> Operation:
    return _check_dtype(convert(tensor).dtype is dtypes.as_dtype(tf_type), tensor, repr(tf_type), message, name)


def assert_integer(x: TensorLike, message: str | None = None, name: str | None = None) -> Operation:
    return _check_dtype(convert(x).dtype.is_integer, x, "integer", message, name)


def _check_dtype(holds: bool, x: TensorLike, wanted: str, message: str | None, name: str | None) -> Operation:
    if not holds:
        raise TypeError(f"{message or ''} {x!r:.200} must be of {wanted} type".lstrip())
    return ops.no_op(name)


def assert_scalar(tensor: TensorLike, name: str | None = None, message: str | None = None) -> Operand:
    tensor = convert(tensor)
    if tensor.static_shape != ():
        raise ValueError(f"{message or ''} Expected a scalar, not {tensor!r:.200}".lstrip())
    return tensor


def assert_same_float_dtype(tensors: Sequence[Operand | None] | None = None, dtype: DType | None = None) -> DType:
    """The one floating-point dtype of the tensors and `dtype`, or float32 if none is given."""
    found = {tensor.dtype for tensor in tensors or () if tensor is not None} | ({dtype} if dtype is not None else set())
    if len(found) > 1 or not all(each.is_floating for each in found):
        raise ValueError(f"Expected one floating-point dtype, not {sorted(each.name for each in found)}")
    return found.pop() if found else dtypes.float32


def assert_all_finite(
    t: TensorLike = None,
    msg: str | None = None,
    name: str | None = None,
    x: TensorLike = None,
    message: str | None = None,
) -> Operand:
    return debugging.assert_all_finite(either("x", x, "t", t), either("message", message, "msg", msg) or "", name)


verify_tensor_all_finite = assert_all_finite
