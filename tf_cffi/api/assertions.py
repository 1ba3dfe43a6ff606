"""Checks of shapes that only a run can make. They add no node where the static shapes settle the question."""

from __future__ import annotations

from .. import ops
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import compatible, is_known
from ..dispatch import beside, target_of


def checked(value: Operand, condition: Operand, *message: TensorLike) -> Operand:
    """`value`, which fails with an InvalidArgumentError where the scalar `condition` is false."""
    with beside(value, condition):
        check = ops.assert_(condition, list(message), summarize=16)
        with target_of((value, condition)).control_dependencies([check]):
            return ops.identity(value)


def _are_equal(first: Operand, second: Operand) -> Operand:
    """Whether two vectors of sizes have one length and the same elements."""
    # With its length in front, not even a vector of one size passes by broadcasting.
    first, second = (ops.concat_v2([ops.shape(sizes), sizes], 0) for sizes in (first, second))
    same = ops.equal(first, second, incompatible_shape_error=False)
    return ops.all(ops.reshape(same, [-1]), 0)


def shaped_like(value: Operand, other: Operand, demand: str, without_last_axis: bool = False) -> Operand:
    """`value`, which has to have the shape of `other`. `demand` says so in the caller's words."""
    wanted = other.static_shape and other.static_shape[:-1] if without_last_axis else other.static_shape
    if not compatible(value.static_shape, wanted):
        raise ValueError(f"{demand}, not {value.static_shape} and {other.static_shape}")
    if is_known(value.static_shape) and is_known(wanted):
        return value
    sizes, others = ops.shape(value), ops.shape(other)
    fits = _are_equal(sizes, others[:-1] if without_last_axis else others)
    result = checked(value, fits, f"{demand}, not", sizes, others)
    result.set_shape(wanted)
    return result
