"""The losses that measure how far predictions are from their labels."""

from __future__ import annotations

from .... import ops
from ....api.arguments import either, required
from ....api.casting import cast
from ....api.losses import Reduction, compute_weighted_loss
from ....api.math import reduce_sum
from ....api.weighting import require_one_shape, spread_weights
from ....core import dtypes
from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import beside
from .registry import add_loss

_LOSSES, _BY_NONZERO = GraphKeys.LOSSES, Reduction.SUM_BY_NONZERO_WEIGHTS


def _floats(labels: TensorLike, predictions: TensorLike) -> tuple[Operand, Operand]:
    with beside(labels, predictions):
        pair = (
            cast(required("labels", labels), dtypes.float32),
            cast(required("predictions", predictions), dtypes.float32),
        )
    require_one_shape(*pair)
    return pair


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Operand:
    with name_scope(scope, "absolute_difference", [labels, predictions]) as scope:
        labels, predictions = _floats(labels, predictions)
        return compute_weighted_loss(abs(predictions - labels), weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
    dim: int | None = None,
) -> Operand:
    """For vectors along `axis` that already have length 1."""
    if (axis := either("axis", axis, "dim", dim)) is None:
        raise ValueError("cosine_distance needs an axis")
    with name_scope(scope, "cosine_distance_loss", [labels, predictions]) as scope:
        labels, predictions = _floats(labels, predictions)
        losses = 1 - reduce_sum(predictions * labels, axis, keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Operand:
    """The labels are 0 or 1."""
    with name_scope(scope, "hinge_loss", [labels, logits]) as scope:
        labels, logits = _floats(labels, logits)
        losses = ops.relu(1 - (2 * labels - 1) * logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Operand:
    """Quadratic in errors up to `delta`, and linear beyond."""
    with name_scope(scope, "huber_loss", [labels, predictions]) as scope:
        labels, predictions = _floats(labels, predictions)
        error = abs(predictions - labels)
        near = ops.minimum(error, delta)
        losses = 0.5 * ops.square(near) + (error - near) * delta
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Operand:
    """The cross-entropy of predictions that are probabilities."""
    with name_scope(scope, "log_loss", [labels, predictions]) as scope:
        labels, predictions = _floats(labels, predictions)
        losses = -labels * ops.log(predictions + epsilon) - (1 - labels) * ops.log(1 - predictions + epsilon)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
) -> Operand:
    """Compares the differences within each example with those of its labels, and sums over the examples."""
    with name_scope(scope, "mean_pairwise_squared_error", [labels, predictions]):
        labels, predictions = _floats(labels, predictions)
        errors = predictions - labels
        with beside(errors):
            weights = cast(weights, dtypes.float32)
        within = ops.range(1, ops.rank(errors), 1)
        count = ops.sum(cast(ops.not_equal(spread_weights(weights, errors), 0), dtypes.float32), within, True)
        squares, total = ops.sum(ops.square(errors), within, True), ops.sum(errors, within, True)
        spread = ops.div_no_nan(squares, count - 1) - ops.div_no_nan(ops.square(total), count * (count - 1))
        loss = reduce_sum(2 * spread * weights, name="value")
    add_loss(loss, loss_collection)
    return loss
