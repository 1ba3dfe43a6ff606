"""The older losses. They take the predictions first, and weights line up with the first axes of the losses."""

from __future__ import annotations

from ..... import cast, name_scope, ops, reduce_sum
from .....api import losses as _losses
from .....api import nn
from .....api.arguments import either, required
from .....core.graph.collections import GraphKeys
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....core.shapes import compatible
from .....dispatch import convert, graph_of
from ..framework.arg_scopes import add_arg_scope

_EACH = _losses.Reduction.NONE
get_total_loss = _losses.get_total_loss


@add_arg_scope
def add_loss(loss: Operand, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    if loss_collection:
        graph_of(loss).add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Operand]:
    return graph_of().get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Operand]:
    return get_losses(scope, GraphKeys.REGULARIZATION_LOSSES)


def compute_weighted_loss(losses: TensorLike, weights: TensorLike = 1.0, scope: str | None = None) -> Operand:
    """The weighted sum over the number of weights that are not zero. It joins `LOSSES`."""
    losses = convert(losses)
    weights = convert(weights, near=(losses,))
    rank, given = len(losses.static_shape or ()), weights.static_shape or ()
    if len(given) > 1 and given[-1:] == (1,):
        weights = ops.squeeze(weights, [-1])
    for _ in range(rank - len(weights.static_shape or ()) if given else 0):
        weights = ops.expand_dims(weights, -1)
    loss = _losses.compute_weighted_loss(losses, weights, scope, None)
    add_loss(loss)
    return loss


def _pair(predictions: TensorLike, labels: TensorLike) -> tuple[Operand, Operand]:
    x = cast(predictions, "float32")
    y = cast(convert(labels, near=(x,)), "float32")
    if not compatible(x.static_shape, y.static_shape):
        raise ValueError(f"The predictions and the labels differ in shape: {x.static_shape} and {y.static_shape}")
    return x, y


def absolute_difference(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Operand:
    return compute_weighted_loss(abs(ops.sub(*_pair(predictions, labels))), weights, scope or "absolute_difference")


def mean_squared_error(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Operand:
    squares = ops.squared_difference(*_pair(predictions, labels))
    return compute_weighted_loss(squares, weights, scope or "mean_squared_error")


def log_loss(
    predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
) -> Operand:
    x, y = _pair(predictions, labels)
    losses = -y * ops.log(x + epsilon) - (1 - y) * ops.log(1 - x + epsilon)
    return compute_weighted_loss(losses, weights, scope or "log_loss")


def hinge_loss(logits: TensorLike, labels: TensorLike, scope: str | None = None) -> Operand:
    """One for each element: unlike the others, it is neither summed nor collected."""
    with name_scope(scope, "hinge_loss", [logits, labels]):
        x, y = _pair(logits, labels)
        return nn.relu(1 - (2 * y - 1) * x)


def cosine_distance(
    predictions: TensorLike,
    labels: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    dim: int | None = None,
) -> Operand:
    axis = required("axis", either("axis", axis, "dim", dim))
    losses = 1 - reduce_sum(ops.mul(*_pair(predictions, labels)), axis)
    return compute_weighted_loss(losses, weights, scope or "cosine_distance_loss")


def sigmoid_cross_entropy(
    logits: TensorLike,
    multi_class_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Operand:
    losses = _losses.sigmoid_cross_entropy(multi_class_labels, logits, 1.0, label_smoothing, "xentropy", None, _EACH)
    return compute_weighted_loss(losses, weights, scope or "sigmoid_cross_entropy_loss")


def softmax_cross_entropy(
    logits: TensorLike,
    onehot_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Operand:
    losses = _losses.softmax_cross_entropy(onehot_labels, logits, 1.0, label_smoothing, "xentropy", None, _EACH)
    return compute_weighted_loss(losses, weights, scope or "softmax_cross_entropy_loss")


def sparse_softmax_cross_entropy(
    logits: TensorLike, labels: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Operand:
    losses = nn.sparse_softmax_cross_entropy_with_logits(labels=ops.reshape(labels, [-1]), logits=logits)
    return compute_weighted_loss(losses, weights, scope or "sparse_softmax_cross_entropy_loss")
