"""Metrics of yes-or-no predictions, which all come from counting the four possible outcomes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .... import ops
from ....api.assertions import checked
from ....api.casting import cast
from ....api.math import reduce_all, reduce_sum
from ....core import dtypes
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from .totals import Keys, Metric, metric, paired, running_total, weights_for

# The label and the prediction of each outcome.
_OUTCOMES = {
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}
_PRECISION, _RECALL = ("true_positives", "false_positives"), ("true_positives", "false_negatives")
_EPSILON = 1e-7


def _counts(
    outcomes: Sequence[str],
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike,
    thresholds: Sequence[float] | None = None,
) -> list[Metric]:
    """The total weight of each outcome: one number, or one for each threshold that a prediction may exceed."""
    labels, predictions = paired(labels, predictions)
    weights = ops.reshape(weights_for(predictions, weights), [-1])
    labels, predictions = ops.reshape(cast(labels, dtypes.bool_), [-1]), ops.reshape(predictions, [-1])
    if thresholds is None:
        said = cast(predictions, dtypes.bool_)
    else:
        scores = cast(predictions, dtypes.float32)
        scores = checked(scores, reduce_all((scores >= 0) & (scores <= 1)), "predictions must be in [0, 1]")
        said = scores > np.array(thresholds, np.float32).reshape(-1, 1)
    totals = []
    for outcome in outcomes:
        label, prediction = _OUTCOMES[outcome]
        matches = ops.equal(labels, label) & ops.equal(said, prediction)
        name = outcome if thresholds is not None else "count" if len(outcomes) == 1 else f"{outcome}/count"
        totals.append(running_total(name, reduce_sum(cast(matches, dtypes.float32) * weights, -1)))
    return totals


def _share(part: Operand, rest: Operand) -> Operand:
    return ops.div_no_nan(part, part + rest)


def _counting(
    default_name: str, outcomes: Sequence[str], formula: Callable[..., Operand]
) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    """The metric for predictions that are true or false, and the one for scores and thresholds."""

    def plain(
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike = None,
        metrics_collections: Keys = None,
        updates_collections: Keys = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, default_name, [labels, predictions]):
            return metric(
                formula, _counts(outcomes, labels, predictions, weights), metrics_collections, updates_collections
            )

    def at_thresholds(
        labels: TensorLike,
        predictions: TensorLike,
        thresholds: Sequence[float],
        weights: TensorLike = None,
        metrics_collections: Keys = None,
        updates_collections: Keys = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, default_name + "_at_thresholds" * (len(outcomes) > 1), [labels, predictions]):
            totals = _counts(outcomes, labels, predictions, weights, thresholds)
            return metric(formula, totals, metrics_collections, updates_collections)

    return plain, at_thresholds


def _outcome(name: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    return _counting(name, [name], ops.identity)


true_positives, true_positives_at_thresholds = _outcome("true_positives")
true_negatives, true_negatives_at_thresholds = _outcome("true_negatives")
false_positives, false_positives_at_thresholds = _outcome("false_positives")
false_negatives, false_negatives_at_thresholds = _outcome("false_negatives")
precision, precision_at_thresholds = _counting("precision", _PRECISION, _share)
recall, recall_at_thresholds = _counting("recall", _RECALL, _share)


def auc(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the "ROC" or the "PR" curve, estimated from its points at the thresholds."""
    heights: dict[str, Callable[[Operand, Operand], Operand]] = {
        "trapezoidal": lambda left, right: (left + right) / 2,
        "careful_interpolation": lambda left, right: (left + right) / 2,
        "minoring": ops.minimum,
        "majoring": ops.maximum,
    }
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be either ROC or PR, not {curve!r}")
    if summation_method not in heights:
        raise ValueError(f"summation_method is one of {list(heights)}, not {summation_method!r}")
    inner = [i / (num_thresholds - 1) for i in range(1, num_thresholds - 1)] if thresholds is None else thresholds
    tiny = 1e-6

    def area(hits: Operand, misses: Operand, rejections: Operand, alarms: Operand) -> Operand:
        if curve == "PR" and summation_method == "careful_interpolation":
            return _interpolated_precision_area(hits, misses, alarms)
        recalled = (hits + tiny) / (hits + misses + tiny)
        if curve == "ROC":
            x, y = alarms / (alarms + rejections + tiny), recalled
        else:
            x, y = recalled, (hits + tiny) / (hits + alarms + tiny)
        return reduce_sum((x[:-1] - x[1:]) * heights[summation_method](y[:-1], y[1:]))

    with name_scope(name, "auc", [labels, predictions]):
        totals = _counts(list(_OUTCOMES), labels, predictions, weights, [-_EPSILON, *sorted(inner), 1 + _EPSILON])
        return metric(area, totals, metrics_collections, updates_collections)


def _interpolated_precision_area(hits: Operand, misses: Operand, alarms: Operand) -> Operand:
    """Between thresholds, the hits are taken to be linear in the positive predictions (Davis and Goadrich, 2006)."""
    said, gained = hits + alarms, hits[:-1] - hits[1:]
    slope = ops.div_no_nan(gained, said[:-1] - said[1:])
    growth = ops.select_v2(said[1:] > 0, ops.div_no_nan(said[:-1], said[1:]), 1.0)
    integral = slope * (gained + (hits[1:] - slope * said[1:]) * ops.log(growth))
    return reduce_sum(ops.div_no_nan(integral, hits[1:] + misses[1:]))
