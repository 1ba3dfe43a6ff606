"""Activation functions."""

from __future__ import annotations

import math

from ... import ops
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert
from ..casting import cast

elu = ops.elu
relu = ops.relu
relu6 = ops.relu6
selu = ops.selu
sigmoid = ops.sigmoid
softplus = ops.softplus
softsign = ops.softsign
tanh = ops.tanh


def leaky_relu(features: TensorLike, alpha: float | Operand = 0.2, name: str | None = None) -> Operand:
    """`features` where positive, and `alpha * features` elsewhere."""
    x = convert(features, near=(alpha,))
    if x.dtype.is_integer:
        x = cast(x, dtypes.float32)
    return ops.select_v2(x > 0, x, x * alpha, name) if isinstance(alpha, Operand) else ops.leaky_relu(x, alpha, name)


def crelu(features: TensorLike, axis: TensorLike = -1, name: str | None = None) -> Operand:
    """`relu(features)` and `relu(-features)`, joined along `axis`."""
    x = convert(features, near=(axis,))
    return ops.relu(ops.concat_v2([x, ops.neg(x)], axis), name)


def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Operand:
    """`x * P(X <= x)` for a standard normal X, or its approximation by tanh."""
    x = convert(features)
    if not x.dtype.is_floating:
        raise TypeError(f"gelu needs floating-point numbers, not {x.dtype.name}")
    if approximate:
        twice_probability = 1 + ops.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    else:
        twice_probability = ops.erfc(x * -math.sqrt(0.5))
    return ops.mul(0.5 * x, twice_probability, name)


def swish(features: TensorLike, beta: TensorLike = 1.0, name: str | None = None) -> Operand:
    """`x * sigmoid(beta * x)`."""
    x = convert(features, near=(beta,))
    if isinstance(beta, Operand):
        beta = cast(beta, x.dtype)
    return ops.mul(x, ops.sigmoid(x if isinstance(beta, float) and beta == 1 else x * beta), name)


silu = swish
