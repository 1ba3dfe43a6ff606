"""Fused losses. Their second output is a gradient, so only second derivatives have a gradient for it."""

from __future__ import annotations

from ... import ops
from ...core.behaviour import Behaviour
from ...core.operands.operand import Operand
from ..registry import Gradients, NoGradientError, RuleTable, Step
from ..sparse import total, value_shape
from .activations import through_softmax
from .elementwise import unbroadcast

RULES = RuleTable()


@RULES.register("L2Loss")
def _l2_loss(op: Step, grad: Operand) -> Gradients:
    return op.inputs[0] * grad


@RULES.register("SoftmaxCrossEntropyWithLogits", takes_none=True)
def _cross_entropy(op: Step, grad: Operand | None, residual_grad: Operand | None) -> Gradients:
    logits, labels = op.inputs
    residual = op.outputs[1]  # softmax(logits) - labels, broadcast
    weights = None if grad is None else ops.expand_dims(grad, -1)

    def for_logits() -> Operand:
        if Behaviour.is_v1 and weights is not None and residual_grad is None:
            return unbroadcast(weights * residual, logits, labels)  # as TensorFlow 1 trains, whatever the labels' sum
        probabilities, terms = residual + labels, []
        if weights is not None:
            # The residual alone is the gradient only if the labels sum to 1, and then its own sum is 0.
            terms.append(weights * (residual - probabilities * ops.sum(residual, -1, keep_dims=True)))
        if residual_grad is not None:
            terms.append(through_softmax(residual_grad, probabilities))
        return unbroadcast(total(terms), logits, labels)

    def for_labels() -> Operand:
        terms = [] if residual_grad is None else [residual_grad]
        if weights is not None:
            terms.append(weights * ops.log_softmax(ops.broadcast_to(logits, value_shape(residual))))
        return -unbroadcast(total(terms), labels, logits)

    return for_logits, for_labels


@RULES.register("SparseSoftmaxCrossEntropyWithLogits", takes_none=True)
def _sparse_cross_entropy(op: Step, grad: Operand | None, residual_grad: Operand | None) -> Gradients:
    terms = [] if grad is None else [ops.expand_dims(grad, -1) * op.outputs[1]]
    if residual_grad is not None:
        terms.append(through_softmax(residual_grad, ops.softmax(op.inputs[0])))
    return total(terms), None


@RULES.register("CTCLoss", takes_none=True)
def _ctc_loss(op: Step, grad: Operand | None, gradient_grad: Operand | None) -> Gradients:
    if gradient_grad is not None:
        raise NoGradientError(f"CTCLoss {op.name!r} has no second derivative")
    return ops.expand_dims(grad, -1) * op.outputs[1], None, None, None
