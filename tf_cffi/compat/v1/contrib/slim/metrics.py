"""`tf.metrics` under its older names, which take the predictions before the labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..... import cast, ops, reduce_mean, reduce_sum
from .....api import nn
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from ... import metrics as _metrics

_Metric = tuple[Operand, Operand]  # the value, and the op that updates it


def _swapped(metric: Callable[..., Any]) -> Callable[..., _Metric]:
    def streaming(predictions: TensorLike, labels: TensorLike, *args: Any, **kwargs: Any) -> _Metric:
        value, update = metric(labels, predictions, *args, **kwargs)
        return value, update

    return streaming


streaming_accuracy = _swapped(_metrics.accuracy)
streaming_auc = _swapped(_metrics.auc)
streaming_false_negatives = _swapped(_metrics.false_negatives)
streaming_false_positives = _swapped(_metrics.false_positives)
streaming_mean = _metrics.mean
streaming_mean_absolute_error = _swapped(_metrics.mean_absolute_error)
streaming_mean_iou = _swapped(_metrics.mean_iou)
streaming_mean_squared_error = _swapped(_metrics.mean_squared_error)
streaming_mean_tensor = _metrics.mean_tensor
streaming_precision = _swapped(_metrics.precision)
streaming_recall = _swapped(_metrics.recall)
streaming_root_mean_squared_error = _swapped(_metrics.root_mean_squared_error)
streaming_true_negatives = _swapped(_metrics.true_negatives)
streaming_true_positives = _swapped(_metrics.true_positives)


def streaming_recall_at_k(
    predictions: TensorLike,
    labels: TensorLike,
    k: int,
    weights: TensorLike = None,
    metrics_collections: list[str] | None = None,
    updates_collections: list[str] | None = None,
    name: str | None = None,
) -> _Metric:
    hits = cast(nn.in_top_k(predictions=predictions, targets=labels, k=k), "float32")
    return _metrics.mean(hits, weights, metrics_collections, updates_collections, name or f"recall_at_{k}")


def accuracy(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike = None, name: str | None = None
) -> Operand:
    """That of one batch."""
    hits = cast(ops.equal(predictions, labels), "float32")
    if weights is None:
        return reduce_mean(hits, name=name)
    return ops.real_div(reduce_sum(hits * weights), reduce_sum(ops.ones_like(hits) * weights), name)


def aggregate_metrics(*value_update_tuples: _Metric) -> tuple[list[Operand], list[Operand]]:
    return [value for value, _ in value_update_tuples], [update for _, update in value_update_tuples]


def aggregate_metric_map(names_to_tuples: Mapping[str, _Metric]) -> tuple[dict[str, Operand], dict[str, Operand]]:
    values, updates = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values, strict=True)), dict(zip(names_to_tuples, updates, strict=True))
