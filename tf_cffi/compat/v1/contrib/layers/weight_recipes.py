"""Initializers and regularizers."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from typing import TypeAlias

from ..... import add_n, constant, name_scope, ops, reduce_sum
from .....api import initializers
from .....core import dtypes
from .....core.dtypes import DTypeLike
from .....core.graph.collections import GraphKeys
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....dispatch import convert, graph_of

_Regularizer: TypeAlias = Callable[[TensorLike], Operand | None]
# These initializers widen a truncated normal distribution by 1.3, where the exact factor is 1 over this.
_TRUNCATED_VARIANCE = 0.7737413035


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: DTypeLike = dtypes.float32,
) -> initializers.Initializer:
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"mode must be FAN_IN, FAN_OUT or FAN_AVG, not {mode!r}")
    scale, distribution = (factor, "uniform") if uniform else (1.3 * _TRUNCATED_VARIANCE * factor, "truncated_normal")
    return initializers.variance_scaling_initializer(scale, mode.lower(), distribution, seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: DTypeLike = dtypes.float32
) -> initializers.Initializer:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer


def _scaled(norm: Callable[[Operand], Operand], scale: TensorLike, scope: str) -> _Regularizer:
    if isinstance(scale, numbers.Integral) or (isinstance(scale, numbers.Real) and scale < 0):
        raise ValueError(f"The scale of a regularizer must be a float that is not negative, not {scale!r}")
    if isinstance(scale, numbers.Real) and scale == 0:
        return lambda weights: None

    def penalty(weights: TensorLike) -> Operand:
        with name_scope(scope, values=[weights]) as name:
            size = norm(convert(weights))
            return ops.mul(convert(scale, size.dtype, near=(size,)), size, name)

    return penalty


def l1_regularizer(scale: TensorLike, scope: str | None = None) -> _Regularizer:
    """`scale` times the sum of the absolute values."""
    return _scaled(lambda x: reduce_sum(abs(x)), scale, scope or "l1_regularizer")


def l2_regularizer(scale: TensorLike, scope: str | None = None) -> _Regularizer:
    """`scale` times half the sum of the squares."""
    return _scaled(ops.l2_loss, scale, scope or "l2_regularizer")


def l1_l2_regularizer(
    scale_l1: TensorLike = 1.0, scale_l2: TensorLike = 1.0, scope: str | None = None
) -> _Regularizer | None:
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer")


def sum_regularizer(regularizer_list: Iterable[_Regularizer | None], scope: str | None = None) -> _Regularizer | None:
    parts = [part for part in regularizer_list if part is not None]

    def penalty(weights: TensorLike) -> Operand | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for part in parts if (term := part(weights)) is not None]
            return add_n(terms, name) if terms else None

    return penalty if parts else None


def apply_regularization(regularizer: _Regularizer, weights_list: Iterable[TensorLike] | None = None) -> Operand:
    """The sum of the penalties, which joins `REGULARIZATION_LOSSES`. The default weights are those in `WEIGHTS`."""
    if not (weights := list(weights_list or graph_of().get_collection("weights"))):
        raise ValueError("There are no weights to regularize")
    with name_scope("get_regularization_penalty", values=weights) as name:
        terms = [constant(0.0) if (term := regularizer(each)) is None else term for each in weights]
        if any(term.static_shape != () for term in terms):
            raise ValueError("A regularizer must give a scalar")
        total = add_n(terms, name)
    graph_of(total).add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
