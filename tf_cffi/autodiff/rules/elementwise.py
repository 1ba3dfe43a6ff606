"""Conjugation and broadcasting, for the rules of elementwise ops. No node is added where static shapes suffice."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ... import ops
from ...core import shapes
from ...core.operands.operand import Operand
from ..registry import Step
from ..sparse import value_shape


def conj(x: Operand) -> Operand:
    """For a complex function, the gradient is the incoming one times the conjugate of the derivative."""
    return ops.conj(x) if x.dtype.is_complex else x


def unbroadcast(gradient: Operand, x: Operand, *others: Operand) -> Operand:
    """Sums a gradient of the broadcast shape of `x` and `others` down to the shape of `x`."""
    if x.static_shape == ():
        if gradient.static_shape is None:
            return ops.sum(ops.reshape(gradient, [-1]), 0)
        return (
            ops.sum(gradient, np.arange(len(gradient.static_shape), dtype=np.int32))
            if gradient.static_shape
            else gradient
        )
    others = tuple(other for other in others if other is not x and other.static_shape != ())
    if not others:
        return gradient
    axes = _broadcast_axes(x.static_shape, [other.static_shape for other in others])
    if axes is None:
        own = value_shape(x)
        return ops.reshape(ops.sum(gradient, ops.broadcast_gradient_args(own, ops.shape(gradient))[0]), own)
    added, stretched = axes
    if stretched:
        gradient = ops.sum(gradient, np.array(stretched, np.int32), keep_dims=True)
    return ops.sum(gradient, np.array(added, np.int32)) if added else gradient


def unbroadcast_each(op: Step, *formulas: Callable[[], Operand] | None) -> list[Operand | None]:
    """The wanted gradients, from a formula for each input that gives its gradient in the output's shape."""
    return [
        unbroadcast(formula(), x, *op.inputs) if needed and formula else None
        for x, needed, formula in zip(op.inputs, op.needs, formulas, strict=True)
    ]


def _broadcast_axes(own: shapes.Shape, others: list[shapes.Shape]) -> tuple[list[int], list[int]] | None:
    """The axes that broadcasting adds in front, and those that it stretches; None if only a run can tell."""
    known = [other for other in others if other is not None]
    if own is None or len(known) < len(others):
        return None
    added = max(len(own), *map(len, known)) - len(own)
    stretched = []
    for axis, size in enumerate(own, -len(own)):
        if size in (1, None) and any(len(other) >= -axis and other[axis] != 1 for other in known):
            if size is None:
                return None
            stretched.append(axis)
    return list(range(added)), stretched
