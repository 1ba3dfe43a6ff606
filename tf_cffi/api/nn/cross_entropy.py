"""Cross-entropies, computed from logits so that they stay finite."""

from __future__ import annotations

import math

import numpy as np

from ... import ops
from ...core.operands.conversion import operands_in
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...core.shapes import compatible, is_known, positive_axis
from ...dispatch import convert
from ..arguments import either, required, without_gradient
from ..assertions import shaped_like
from ..casting import at_least_single, cast


def sigmoid_cross_entropy_with_logits(
    labels: TensorLike | None = None, logits: TensorLike | None = None, name: str | None = None
) -> Operand:
    """The cross-entropy of each independent probability in `labels` and `sigmoid(logits)`."""
    labels, logits = _paired(required("labels", labels), required("logits", logits), "labels and logits")
    # Either side's formula holds everywhere, so every derivative is right at 0 too. On its own side it loses no digits.
    side = cast(logits >= 0, logits.dtype)
    return ops.add_v2((side - labels) * logits, ops.softplus((1 - 2 * side) * logits), name)


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Operand:
    """As `sigmoid_cross_entropy_with_logits`, with the cost of the positive class multiplied by `pos_weight`."""
    labels, logits = _paired(labels, logits, "labels and logits", pos_weight)
    # Two softplus ops would take four times as long. At 0 only `low` has a slope, so each derivative is right there.
    low, high = ops.minimum(logits, 0), ops.relu(logits)
    rest = ops.log1p(ops.exp(low - high))
    return ops.add_v2(labels * pos_weight * (rest - low), (1 - labels) * (rest + high), name)


def log_poisson_loss(
    targets: TensorLike, log_input: TensorLike, compute_full_loss: bool = False, name: str | None = None
) -> Operand:
    """The negative log-likelihood of counts under Poisson rates of `exp(log_input)`.

    It leaves out `log(targets!)`, unless `compute_full_loss` asks for Stirling's approximation of that.
    """
    counts, log_rates = _paired(targets, log_input, "targets and log_input")
    loss = ops.sub(ops.exp(log_rates), log_rates * counts, None if compute_full_loss else name)
    if not compute_full_loss:
        return loss
    is_small = (counts >= 0) & (counts <= 1)
    large = ops.select_v2(is_small, 1, counts)  # so that the gradient at 0 is no NaN
    stirling = (large + 0.5) * ops.log(large) - large + 0.5 * math.log(2 * math.pi)
    return ops.add_v2(loss, ops.select_v2(is_small, 0, stirling), name)


def _paired(labels: TensorLike, logits: TensorLike, names: str, *others: TensorLike) -> tuple[Operand, Operand]:
    logits = convert(logits, near=(labels, *others))
    labels = convert(labels, logits.dtype, near=(logits,))
    if not compatible(labels.static_shape, logits.static_shape):
        raise ValueError(f"{names} must have one shape, not {labels.static_shape} and {logits.static_shape}")
    return labels, logits


def softmax_cross_entropy_with_logits(
    labels: TensorLike | None = None,
    logits: TensorLike | None = None,
    dim: int | None = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Operand:
    """Like `softmax_cross_entropy_with_logits_v2`, but no gradient flows into `labels`."""
    labels, logits = required("labels", labels), required("logits", logits)
    if operands_in([labels]):
        labels = without_gradient(labels)
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, name, None if dim == -1 else dim)


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike, logits: TensorLike, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Operand:
    """The cross-entropy of the distributions in `labels` and `softmax(logits)` along `axis`, by default the last."""
    axis = either("axis", axis, "dim", dim)
    logits = convert(logits, near=(labels,))
    scores = at_least_single(logits)
    labels = convert(labels if operands_in([labels]) else np.asarray(labels, scores.dtype.numpy), near=(logits,))
    if labels.dtype is not scores.dtype:
        labels = cast(labels, scores.dtype)
    if logits.static_shape == () or labels.static_shape == ():
        raise ValueError(
            f"labels and logits need an axis of classes, but have shapes {labels.static_shape}, {logits.static_shape}"
        )
    if axis is not None and axis != -1:
        order = _order_with_last(axis, scores)
        scores, labels = ops.transpose(scores, order), ops.transpose(labels, order)
    if _would_be_mispaired(labels, scores):
        raise ValueError(f"labels and logits must have one shape, not {labels.static_shape} and {scores.static_shape}")
    losses = ops.softmax_cross_entropy_with_logits(_as_rows(scores), _as_rows(labels))[0]
    return cast(_one_per_row(losses, scores), logits.dtype, name)


def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike | None = None, logits: TensorLike | None = None, name: str | None = None
) -> Operand:
    """The cross-entropy of the class indices in `labels` and `softmax(logits)` along the last axis."""
    logits = convert(required("logits", logits), near=(labels,))
    labels, scores = convert(required("labels", labels), near=(logits,)), at_least_single(logits)
    demand = "labels must have the shape of logits without its last axis"
    if logits.static_shape == () or not compatible(
        labels.static_shape, logits.static_shape and logits.static_shape[:-1]
    ):
        raise ValueError(f"{demand}, not {labels.static_shape} and {logits.static_shape}")
    flat = labels
    if not _is_matrix(logits):  # or else the kernel checks
        flat = ops.reshape(shaped_like(labels, logits, demand, without_last_axis=True), [-1])
    losses = ops.sparse_softmax_cross_entropy_with_logits(_as_rows(scores), flat)[0]
    if not _is_matrix(logits):
        losses = _one_per_row(losses, scores)
    losses.set_shape(labels.static_shape)
    return cast(losses, logits.dtype, name)


def _would_be_mispaired(labels: Operand, logits: Operand) -> bool:
    """Rows are paired in order, which suits a flattened batch or extra axes of length 1, but not a transposed one."""
    if (
        labels.static_shape is None
        or logits.static_shape is None
        or compatible(labels.static_shape, logits.static_shape)
    ):
        return False
    given, wanted = (
        tuple(size for size in shape[:-1] if size != 1) for shape in (labels.static_shape, logits.static_shape)
    )
    return len(given) == len(wanted) and not compatible(given, wanted)


def _order_with_last(axis: int, x: Operand) -> TensorLike:
    if x.static_shape is not None:
        axis = positive_axis(axis, len(x.static_shape))
        return [*range(axis), *range(axis + 1, len(x.static_shape)), axis]
    axes = ops.range(0, ops.rank(x), 1)
    return ops.concat_v2([axes[:axis], axes[axis:][1:], [axes[axis]]], 0)


def _is_matrix(x: Operand) -> bool:
    return x.static_shape is not None and len(x.static_shape) == 2


def _as_rows(x: Operand) -> Operand:
    """`x` as the matrix that the fused cross-entropy kernels need."""
    if _is_matrix(x):
        return x
    classes = x.static_shape[-1] if x.static_shape else None
    return ops.reshape(x, [-1, ops.shape(x)[-1] if classes is None else classes])


def _one_per_row(losses: Operand, logits: Operand) -> Operand:
    """The kernel broadcasts, so this is also what refuses labels with more rows than the logits have."""
    shape = logits.static_shape and logits.static_shape[:-1]
    if is_known(shape) and losses.static_shape == shape:
        return losses
    result = ops.reshape(losses, shape if is_known(shape) else ops.shape(logits)[:-1])
    result.set_shape(shape)
    return result
