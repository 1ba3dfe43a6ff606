"""Losses that are weighted, reduced to one number, and noted in the graph's collection of losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import ops
from ..core import dtypes
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import get_collection, name_scope
from ..core.graph.operation import Output
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import beside, convert
from ..namespaces import missing
from . import nn
from .casting import at_least_single, cast
from .math.elementwise import add_n
from .math.reductions import reduce_sum
from .weighting import require_one_shape, spread_weights, squeezed_to

__all__ = [
    "Reduction",
    "compute_weighted_loss",
    "get_regularization_loss",
    "get_total_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.losses")


class Reduction:
    """What the sum of the weighted losses is divided by. With NONE they are not summed."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"
    SUM_OVER_NONZERO_WEIGHTS = SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return tuple(value for name, value in vars(cls).items() if name.isupper())

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"reduction is one of the values in tf.losses.Reduction, not {key!r}")


def compute_weighted_loss(
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Operand:
    """Reduces `losses * weights`. The weights are a scalar, or have the rank of the losses."""
    Reduction.validate(reduction)
    with beside(losses, weights), name_scope(scope, "weighted_loss"):
        given = convert(losses)
        losses = at_least_single(given) if given.dtype.is_floating else cast(given, dtypes.float32)
        weights = spread_weights(cast(weights, losses.dtype), losses)
        loss = losses * weights
        if reduction != Reduction.NONE:
            loss = reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            loss = ops.div_no_nan(loss, cast(_divisor(weights, reduction), loss.dtype), "value")
        loss = cast(loss, given.dtype)
    if loss_collection and isinstance(loss, Output):
        loss.graph.add_to_collection(loss_collection, loss)
    return loss


def _divisor(weights: Operand, reduction: str) -> Operand:
    if reduction == Reduction.MEAN:
        return reduce_sum(weights)
    if reduction == Reduction.SUM_OVER_BATCH_SIZE:
        return ops.size(weights)
    return reduce_sum(cast(ops.not_equal(weights, 0), dtypes.int64))


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Operand:
    with beside(labels, predictions, weights):
        labels, predictions = cast(labels, dtypes.float32), cast(predictions, dtypes.float32)
    require_one_shape(labels, predictions)
    losses = ops.squared_difference(predictions, labels)
    return compute_weighted_loss(losses, weights, scope or "mean_squared_error", loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Operand:
    with beside(multi_class_labels, logits, weights):
        logits = convert(logits)
        labels = cast(multi_class_labels, logits.dtype)
    if label_smoothing > 0:
        labels = labels * (1 - label_smoothing) + label_smoothing / 2
    losses = nn.sigmoid_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(losses, weights, scope or "sigmoid_cross_entropy_loss", loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Operand:
    with beside(onehot_labels, logits, weights):
        logits = convert(logits)
        labels = cast(onehot_labels, logits.dtype)
    require_one_shape(labels, logits)
    if label_smoothing > 0:
        labels = labels * (1 - label_smoothing) + label_smoothing / cast(ops.shape(labels)[-1], labels.dtype)
    losses = nn.softmax_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(losses, weights, scope or "softmax_cross_entropy_loss", loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Operand:
    """Labels and weights may have a last axis of length 1."""
    with beside(labels, logits, weights):
        labels, logits, weights = convert(labels), convert(logits), convert(weights)
    logits = squeezed_to(logits, labels, 1)
    labels, weights = squeezed_to(labels, logits, -1), squeezed_to(weights, logits, -1)
    losses = nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    scope = scope or "sparse_softmax_cross_entropy_loss"
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Operand:
    """The sum of what the regularizers of `get_variable` gave."""
    return add_n(get_collection(GraphKeys.REGULARIZATION_LOSSES, scope) or [0.0], name)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Operand:
    """The sum of the default graph's losses."""
    penalties = get_collection(GraphKeys.REGULARIZATION_LOSSES, scope) if add_regularization_losses else []
    return add_n(get_collection(GraphKeys.LOSSES, scope) + penalties, name)
