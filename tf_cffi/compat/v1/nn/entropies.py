"""Cross-entropies. Labels and logits once came in the other order, so most take them by keyword only."""

from __future__ import annotations

from ....api import nn
from ....api.arguments import either, required
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike


def _refuse_positional(given: object) -> None:
    if given is not None:
        raise ValueError("Only call a cross-entropy with named arguments (labels=..., logits=...)")


def sigmoid_cross_entropy_with_logits(
    _sentinel: None = None, labels: TensorLike = None, logits: TensorLike = None, name: str | None = None
) -> Operand:
    _refuse_positional(_sentinel)
    return nn.sigmoid_cross_entropy_with_logits(labels, logits, name or "logistic_loss")


def softmax_cross_entropy_with_logits(
    _sentinel: None = None,
    labels: TensorLike = None,
    logits: TensorLike = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Operand:
    _refuse_positional(_sentinel)
    return nn.softmax_cross_entropy_with_logits(labels, logits, dim, name, axis)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: None = None, labels: TensorLike = None, logits: TensorLike = None, name: str | None = None
) -> Operand:
    _refuse_positional(_sentinel)
    return nn.sparse_softmax_cross_entropy_with_logits(labels, logits, name)


def weighted_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    pos_weight: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Operand:
    labels = required("labels", either("labels", labels, "targets", targets))
    return nn.weighted_cross_entropy_with_logits(labels, logits, pos_weight, name or "logistic_loss")
