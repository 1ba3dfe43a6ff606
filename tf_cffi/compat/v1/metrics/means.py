"""Metrics that are weighted means over all batches so far."""

from __future__ import annotations

from .... import ops
from ....api.casting import cast
from ....api.math import confusion_matrix, reduce_sum
from ....core import dtypes
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert
from .totals import Keys, Metric, collected, metric, paired, running_total, weights_for


def _sums(values: TensorLike, weights: TensorLike) -> list[Metric]:
    values = cast(values, dtypes.float32)
    weights = weights_for(values, weights)
    return [running_total("total", reduce_sum(values * weights)), running_total("count", reduce_sum(weights))]


def mean(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    with name_scope(name, "mean", [values]):
        return metric(ops.div_no_nan, _sums(values, weights), metrics_collections, updates_collections)


def mean_tensor(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """A mean for each element."""
    with name_scope(name, "mean", [values]):
        values = cast(values, dtypes.float32)
        weights = weights_for(values, weights)
        totals = running_total("total_tensor", values * weights), running_total("count_tensor", weights)
        return metric(ops.div_no_nan, totals, metrics_collections, updates_collections)


def accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    labels, predictions = paired(labels, predictions)
    hits = ops.equal(cast(predictions, labels.dtype), labels)
    return mean(hits, weights, metrics_collections, updates_collections, name or "accuracy")


def mean_absolute_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    errors = abs(ops.sub(*paired(labels, predictions)))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_absolute_error")


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    errors = ops.squared_difference(*paired(labels, predictions))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_squared_error")


def root_mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    with name_scope(name, "root_mean_squared_error", [labels, predictions]):
        sums = _sums(ops.squared_difference(*paired(labels, predictions)), weights)
        return metric(lambda *both: ops.sqrt(ops.div_no_nan(*both)), sums, metrics_collections, updates_collections)


def mean_relative_error(
    labels: TensorLike,
    predictions: TensorLike,
    normalizer: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """An error counts as zero where its `normalizer` is."""
    errors = ops.div_no_nan(*paired(abs(ops.sub(*paired(labels, predictions))), normalizer))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_relative_error")


def mean_cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    dim: int,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """For vectors along `dim` that already have length 1."""
    with name_scope(name, "mean_cosine_distance", [labels, predictions]):
        sums = _sums(reduce_sum(ops.mul(*paired(labels, predictions)), dim, keepdims=True), weights)
        return metric(lambda *both: 1 - ops.div_no_nan(*both), sums, metrics_collections, updates_collections)


def percentage_below(
    values: TensorLike,
    threshold: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """The share, from 0 to 1."""
    return mean(
        ops.less(values, threshold),
        weights,
        metrics_collections,
        updates_collections,
        name or "percentage_below_threshold",
    )


def mean_iou(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """The intersection over the union, averaged over the classes that occur. The update gives the confusion matrix."""
    with name_scope(name, "mean_iou", [labels, predictions]):
        labels, predictions = (ops.reshape(cast(x, dtypes.int64), [-1]) for x in (labels, predictions))
        if weights is not None:
            weights = weights_for(labels, _flat(convert(weights, near=[labels])), dtypes.float64)
        counts = confusion_matrix(labels, predictions, num_classes=num_classes, weights=weights, dtype=dtypes.float64)
        counts.set_shape((num_classes, num_classes))
        matrix, update = running_total("total_confusion_matrix", counts)
        matrix = cast(matrix, dtypes.float32)
        both = ops.diag_part(matrix)
        either = reduce_sum(matrix, 0) + reduce_sum(matrix, 1) - both
        present = reduce_sum(cast(ops.not_equal(either, 0), dtypes.float32))
        value = ops.div_no_nan(reduce_sum(ops.div_no_nan(both, either)), present, "mean_iou")
        return collected(value, update, metrics_collections, updates_collections)


def _flat(weights: Operand) -> Operand:
    return weights if weights.static_shape == () else ops.reshape(weights, [-1])


def mean_per_class_accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Keys = None,
    updates_collections: Keys = None,
    name: str | None = None,
) -> Metric:
    """A class that has not occurred counts as zero. The update gives the accuracy of each class."""
    with name_scope(name, "mean_accuracy", [labels, predictions]):
        labels, predictions = (ops.reshape(cast(x, dtypes.int64), [-1]) for x in (labels, predictions))
        weights = weights_for(labels, None if weights is None else _flat(convert(weights, near=[labels])))
        hits = weights * cast(ops.equal(labels, predictions), dtypes.float32)
        total = running_total("total", ops.unsorted_segment_sum(weights, labels, num_classes))
        count = running_total("count", ops.unsorted_segment_sum(hits, labels, num_classes))
        each, update = metric(ops.div_no_nan, [count, total], None, None)
        return collected(ops.mean(each, 0, name="mean_accuracy"), update, metrics_collections, updates_collections)
