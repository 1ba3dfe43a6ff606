"""Fourier transforms. They are linear, so the gradient is the adjoint: the opposite transform, scaled."""

from __future__ import annotations

import math

from ... import ops
from ...core import shapes
from ...core.operands.operand import Operand
from ...dispatch import apply
from ..registry import Gradients, RuleTable, Step

RULES = RuleTable()
_RANKS = {"": 1, "2D": 2, "3D": 3}


def _of_each_rank(*kinds: str) -> list[str]:
    return [kind + suffix for kind in kinds for suffix in _RANKS]


def _opposite(op: Step) -> str:
    return op.type[1:] if op.type.startswith("I") else "I" + op.type


@RULES.register(*_of_each_rank("FFT", "IFFT"))
def _complex_transform(op: Step, grad: Operand) -> Gradients:
    rank = _RANKS[op.type.partition("FFT")[2]]
    sizes = op.inputs[0].static_shape and op.inputs[0].static_shape[-rank:]
    count = math.prod(sizes) if shapes.is_known(sizes) else ops.cast(ops.prod(ops.shape(grad)[-rank:], 0), grad.dtype)
    transformed = apply(_opposite(op), [grad], {})
    return transformed / count if op.type.startswith("I") else transformed * count


@RULES.register(*_of_each_rank("RFFT", "IRFFT"))
def _real_transform(op: Step, grad: Operand) -> Gradients:
    x, lengths = op.inputs
    types = op.attrs("Treal", "Tcomplex")
    # Each frequency but 0 and half the length also stands for its mirror image, which is not stored.
    last = lengths[-1]
    is_mirrored = ops.not_equal(ops.range(0, last + 1, 2) % last, 0)
    scale = ops.cast(ops.prod(lengths, 0), types["Treal"]) / (ops.cast(is_mirrored, types["Treal"]) + 1)
    scale = ops.cast(scale, types["Tcomplex"])
    if op.type.startswith("I"):
        gradient = apply(_opposite(op), [grad, lengths], types) / scale
    else:
        gradient = apply(_opposite(op), [grad * scale, lengths], types)
    return _padded_like(gradient, x), None


def _padded_like(gradient: Operand, x: Operand) -> Operand:
    """A transform ignores the elements beyond its length."""
    if gradient.static_shape == x.static_shape and shapes.is_known(x.static_shape):
        return gradient
    ignored = ops.shape(x) - ops.shape(gradient)
    return ops.pad(gradient, ops.pack([ops.zeros_like(ignored), ignored], 1))
