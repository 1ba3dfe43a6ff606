"""Random samples. A sample moves with its distribution's parameters so as to stay at the same quantile."""

from __future__ import annotations

import math

from ... import ops
from ...api.casting import at_least_single, cast
from ...core import dtypes
from ...core.operands.operand import Operand
from ..registry import Gradients, RuleTable, Step
from .elementwise import unbroadcast

RULES = RuleTable()


@RULES.register("RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3")
def _gamma(op: Step, grad: Operand) -> Gradients:
    alpha, samples = op.inputs[-1], op.outputs[0]
    slopes = cast(ops.random_gamma_grad(at_least_single(alpha), at_least_single(samples)), grad.dtype)
    return *[None] * (len(op.inputs) - 1), unbroadcast(grad * slopes, alpha, samples)


def _normal_mass(low: Operand, high: Operand) -> Operand:
    """Twice the standard normal probability between two points, from the tail in which it does not cancel."""
    scale = ops.select_v2(low > 0, ops.ones_like(low), -1) * math.sqrt(0.5)
    return ops.abs(ops.erfc(low * scale) - ops.erfc(high * scale))


@RULES.register("StatelessParameterizedTruncatedNormal")
def _truncated_normal(op: Step, grad: Operand) -> Gradients:
    parameters, samples = op.inputs[2:], op.outputs[0]
    # In float64, since the tails that a truncation may lie in underflow early.
    mean, stddev, *points = (cast(x, dtypes.float64) for x in (*parameters, samples))
    low, high, z = ((x - mean) / stddev for x in points)
    quantile = ops.div_no_nan(_normal_mass(low, z), _normal_mass(low, high))
    with_low, with_high = (
        ops.mul_no_nan(ops.exp((z - bound) * (z + bound) * 0.5), share)
        for bound, share in ((low, 1 - quantile), (high, quantile))
    )
    with_stddev = z - ops.mul_no_nan(low, with_low) - ops.mul_no_nan(high, with_high)  # a bound may be infinite
    slopes = 1 - with_low - with_high, with_stddev, with_low, with_high
    return (
        None,
        None,
        *[
            unbroadcast(grad * cast(slope, grad.dtype), parameter, samples) if needed else None
            for slope, parameter, needed in zip(slopes, parameters, op.needs[2:], strict=True)
        ],
    )
