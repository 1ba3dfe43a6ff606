"""`tf.debugging`: checks of values. What is known without a run is checked at once.

In a graph, a check gives an operation for others to wait for. In a `tf.function` it runs although nothing does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ops
from ..core import dtypes, shapes
from ..core.arrays import as_array
from ..core.graph.body import outside_blocks
from ..core.graph.operation import Operation
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike, shape_of
from ..core.tensor import EAGER, Tensor
from ..dispatch import beside, convert, convert_all, is_constant, peek_constant, target_of
from ..namespaces import missing
from .math.elementwise import abs as magnitude
from .math.elementwise import check_numerics
from .sparse_tensor import SparseTensor

__all__ = [
    "Assert",
    "assert_all_finite",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_non_negative",
    "assert_positive",
    "assert_rank",
    "check_numerics",
]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.debugging")

_ALL_ELEMENTS = 2**31 - 1


def Assert(
    condition: TensorLike, data: Sequence[TensorLike], summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Fails with an InvalidArgumentError unless `condition` holds. It shows `summarize` elements of each of `data`."""
    if not isinstance(data, (list, tuple)):
        raise TypeError(f"Assert takes a list of what to show, not {data!r:.200}")
    if type(condition) is Tensor and target_of((condition,)) is EAGER and _all(condition):
        return None
    values = [condition, *data]
    if target_of(values, EAGER) is EAGER:
        if not np.asarray(condition).all():
            with EAGER.as_default():
                _fail_unless(Tensor(False), data, summarize, name)
        if target_of(values) is EAGER:
            return None
    return _fail_unless(convert(condition, dtypes.bool_, near=data), data, summarize, name)


def _all(holds: Tensor) -> bool:
    array = holds.copied_array()
    return bool(array.all() if array.ndim else array)


def _fail_unless(holds: Operand, data: Sequence[TensorLike], summarize: int | None, name: str | None) -> Operation:
    if holds.static_shape != ():
        holds = ops.all(ops.reshape(holds, [-1]), 0)
    count = 3 if summarize is None else _ALL_ELEMENTS if summarize < 0 else min(summarize, _ALL_ELEMENTS)
    return ops.assert_(holds, [convert(item, near=[holds]) for item in data or [""]], count, name)


def _check(
    test: Callable[..., Operand],
    values: Sequence[TensorLike],
    claim: str,
    message: TensorLike,
    summarize: int | None,
    name: str | None,
    settings: Sequence[Operand] = (),
) -> Operation | None:
    """Asserts that `test(x, y, *settings)` holds for all elements."""
    operands = [*convert_all(*values), *settings]
    holds = test(*operands)
    if isinstance(holds, Tensor) and _all(holds):
        return None
    data: list[Any] = [] if message is None else [message]
    data.append(f"Condition {claim} did not hold element-wise:")
    data += ["x =", operands[0], *(["y =", operands[1]] if "y" in claim else [])]
    if holds.target is not EAGER and all(map(is_constant, operands)):
        known = [Tensor(peek_constant(operand), operand.dtype) for operand in operands]
        said = None if isinstance(message, Operand) else message
        with outside_blocks(EAGER):
            _check(test, known[:2], claim, said, summarize, None, known[2:])
    with beside(holds):
        return _fail_unless(holds, data, summarize, name)


def assert_equal(
    x: TensorLike, y: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x == y` everywhere, after broadcasting."""
    return _check(ops.equal, (x, y), "x == y", message, summarize, name)


def assert_greater(
    x: TensorLike, y: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x > y` everywhere, after broadcasting."""
    return _check(ops.greater, (x, y), "x > y", message, summarize, name)


def assert_greater_equal(
    x: TensorLike, y: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x >= y` everywhere, after broadcasting."""
    return _check(ops.greater_equal, (x, y), "x >= y", message, summarize, name)


def assert_less(
    x: TensorLike, y: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x < y` everywhere, after broadcasting."""
    return _check(ops.less, (x, y), "x < y", message, summarize, name)


def assert_less_equal(
    x: TensorLike, y: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x <= y` everywhere, after broadcasting."""
    return _check(ops.less_equal, (x, y), "x <= y", message, summarize, name)


def assert_positive(
    x: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x > 0` everywhere."""
    return _check(ops.greater, (convert(x), 0), "x > 0", message, summarize, name)


def assert_non_negative(
    x: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> Operation | None:
    """Checks that `x >= 0` everywhere."""
    return _check(ops.greater_equal, (convert(x), 0), "x >= 0", message, summarize, name)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Operation | None:
    """Checks that `|x - y| < atol + rtol * |y|` everywhere. Each tolerance is ten epsilons of the dtype by default."""
    x, y = convert_all(x, y)
    if not (x.dtype.is_floating or x.dtype.is_complex):
        raise ValueError(f"assert_near compares floating or complex numbers, not {x.dtype.name}")
    real = x.dtype.real_dtype
    default = 10 * (2.0**-7 if real is dtypes.bfloat16 else float(np.finfo(real.numpy).eps))
    tolerances = [convert(default if given is None else given, real, near=[x]) for given in (rtol, atol)]

    def is_near(x: Operand, y: Operand, rtol: Operand, atol: Operand) -> Operand:
        return ops.less(magnitude(x - y), atol + rtol * magnitude(y))

    return _check(is_near, (x, y), "|x - y| < atol + rtol * |y|", message, summarize, name, tolerances)


def assert_rank(
    x: TensorLike, rank: TensorLike, message: str | None = None, name: str | None = None
) -> Operation | None:
    """Checks the rank of `x`. Where that is known without a run, a wrong one is a ValueError."""
    if isinstance(x, SparseTensor):
        return _check(ops.equal, (ops.size(x.dense_shape), rank), "rank(x) == y", message, None, name)
    x = convert(x, near=[rank])
    wanted = convert(rank, dtypes.int32, near=[x]) if isinstance(rank, Operand) else as_array(rank, dtypes.int32)[0]
    if not shapes.compatible(shape_of(wanted), ()):
        raise ValueError(f"A rank is a scalar, not {rank!r}")
    known = peek_constant(wanted)
    if known is not None and x.static_shape is not None and len(x.static_shape) != known:
        problem = f"{x!r:.200} must have rank {known}, but it has rank {len(x.static_shape)}"
        raise ValueError(problem if message is None else f"{message}: {problem}")
    if isinstance(x, Tensor):
        return None
    if x.static_shape is not None and not isinstance(rank, Operand):  # no run can change the answer
        with beside(x):
            return ops.no_op(name)
    data = [*([] if message is None else [message]), "The tensor must have rank", wanted, "but it has the shape"]
    return _fail_unless(
        ops.equal(ops.rank(x), ops.reshape(convert(wanted, near=[x]), [])), [*data, ops.shape(x)], -1, name
    )


def assert_all_finite(x: TensorLike, message: str, name: str | None = None) -> Operand:
    """`x`, which fails with an InvalidArgumentError where it holds a NaN or an infinity."""
    return ops.check_numerics(x, message, name)
