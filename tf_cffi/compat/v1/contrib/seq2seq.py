"""`tf.contrib.seq2seq`: only its loss."""

from __future__ import annotations

from collections.abc import Callable

from .... import nn, ops
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert, graph_of
from ....namespaces import missing
from ..nn.rnn_cell.base import size_of

__all__ = ["sequence_loss"]
__getattr__ = missing("tf.compat.v1.contrib.seq2seq")


def sequence_loss(
    logits: TensorLike,
    targets: TensorLike,
    weights: TensorLike,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., Operand] | None = None,
    name: str | None = None,
) -> Operand:
    """The weighted cross-entropy of `[batch, time]` targets.

    An average divides by the sum of the weights, and a sum by the number of weights that are not 0.
    """
    averaged, summed = (average_across_batch, average_across_timesteps), (sum_over_batch, sum_over_timesteps)
    if any(averaged) and any(summed):
        raise ValueError("sequence_loss cannot both average and sum: turn off the two average_across options")
    with graph_of(logits, targets, weights).name_scope(name or "sequence_loss"):
        logits, targets = convert(logits), convert(targets)
        weights = convert(weights, logits.dtype)
        for role, x, rank in ("logits", logits, 3), ("targets", targets, 2), ("weights", weights, 2):
            if x.static_shape is None or len(x.static_shape) != rank:
                raise ValueError(f"The {role} must have the rank {rank}, not the shape {x.static_shape}")
        loss_of = softmax_loss_function or nn.sparse_softmax_cross_entropy_with_logits
        flat = loss_of(labels=ops.reshape(targets, [-1]), logits=ops.reshape(logits, [-1, size_of(logits, 2)]))
        losses = ops.reshape(flat * ops.reshape(weights, [-1]), [size_of(logits, 0), size_of(logits, 1)])
        axes = [axis for axis in (0, 1) if averaged[axis] or summed[axis]]
        if not axes:
            return losses
        counted = weights if any(averaged) else ops.cast(ops.not_equal(weights, 0), weights.dtype)
        return ops.div_no_nan(ops.sum(losses, axes), ops.sum(counted, axes))
