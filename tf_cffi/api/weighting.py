"""Lining up labels, predictions and weights, for losses and metrics."""

from __future__ import annotations

from .. import ops
from ..core import dtypes, shapes
from ..core.operands.operand import Operand
from .assertions import checked
from .casting import cast


def spread_weights(weights: Operand, losses: Operand) -> Operand:
    """A weight for each loss. Broadcasting alone would apply weights of a lower rank to the wrong axis."""
    demand = "Weights must be a scalar or have the rank of the losses, but the shapes are"
    sizes = ops.shape(losses)
    if weights.static_shape is None or (weights.static_shape and losses.static_shape is None):
        rank = ops.rank(weights)
        fits = ops.equal(rank, 0) | ops.equal(rank, ops.rank(losses))
        weights = checked(weights, fits, demand, ops.shape(weights), sizes)
    elif weights.static_shape and len(weights.static_shape) != len(losses.static_shape or ()):
        raise ValueError(f"{demand} {weights.static_shape} and {losses.static_shape}")
    spread = ops.broadcast_to(weights, sizes)
    spread.set_shape(losses.static_shape)
    return spread


def require_one_shape(labels: Operand, predictions: Operand) -> None:
    if not shapes.compatible(labels.static_shape, predictions.static_shape):
        raise ValueError(
            f"labels and predictions must have one shape, not {labels.static_shape} and {predictions.static_shape}"
        )


def squeezed_to(x: Operand, other: Operand, more_axes: int) -> Operand:
    """Drops a last axis of length 1 if `x` then has `more_axes` than `other`."""
    if x.static_shape == () or (x.static_shape and x.static_shape[-1] not in (1, None)):
        return x
    if x.static_shape is not None and other.static_shape is not None:
        return ops.squeeze(x, [-1]) if len(x.static_shape) - 1 == len(other.static_shape) + more_axes else x
    rank = ops.rank(x)
    is_longer = ops.equal(rank - 1, ops.rank(other) + more_axes)
    return ops.reshape(x, ops.shape(x)[: rank - cast(is_longer, dtypes.int32)])
