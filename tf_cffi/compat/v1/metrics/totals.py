"""What metrics share. Each keeps totals in local variables, and gives its value and a tensor that updates them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from .... import ops
from ....api.casting import cast
from ....api.weighting import require_one_shape, spread_weights, squeezed_to
from ....core import dtypes, shapes
from ....core.graph.collections import GraphKeys
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import beside, convert, graph_of
from ....variables import Variable

Metric: TypeAlias = tuple[Operand, Operand]  # the value so far, and the value after adding a batch
Keys: TypeAlias = Sequence[str] | None


def paired(labels: TensorLike, predictions: TensorLike) -> tuple[Operand, Operand]:
    """Either may have one more axis, of length 1."""
    labels, predictions = convert(labels, near=[predictions]), convert(predictions, near=[labels])
    predictions = squeezed_to(predictions, labels, 0)
    labels = squeezed_to(labels, predictions, 0)
    require_one_shape(labels, predictions)
    return labels, predictions


def weights_for(values: Operand, weights: TensorLike, dtype: dtypes.DType = dtypes.float32) -> Operand:
    """A weight for each value. The weights may have a last axis of length 1 too many, or lack the last axis."""
    with beside(values):
        weights = squeezed_to(cast(1 if weights is None else weights, dtype), values, 0)
    if weights.static_shape is None or (weights.static_shape and values.static_shape is None):
        lacks_axis = cast(ops.equal(ops.rank(weights) + 1, ops.rank(values)), dtypes.int32)
        weights = ops.reshape(weights, ops.concat_v2([ops.shape(weights), ops.fill([lacks_axis], 1)], 0))
    elif weights.static_shape and len(weights.static_shape) + 1 == len(values.static_shape or ()):
        weights = ops.expand_dims(weights, -1)
    return spread_weights(weights, values)


def running_total(name: str, amount: Operand) -> Metric:
    """A new variable that starts at zero, and its value once `amount` is added."""
    if not shapes.is_known(amount.static_shape):
        raise ValueError(f"This metric needs values of a known shape, not {amount.static_shape}")
    with beside(amount):
        total = Variable(
            lambda: ops.fill(convert(amount.static_shape, dtypes.int32), convert(0, amount.dtype)),
            trainable=False,
            collections=[GraphKeys.LOCAL_VARIABLES, "metric_variables"],
            name=name,
        )
    return total.read_value(), total.assign_add(amount)


def metric(formula: Callable[..., Operand], totals: Sequence[Metric], value_keys: Keys, update_keys: Keys) -> Metric:
    """`formula` of the totals before and after their update, noted in the collections with these keys."""
    before, after = zip(*totals, strict=True)
    value, update = ops.identity(formula(*before), "value"), ops.identity(formula(*after), "update_op")
    return collected(value, update, value_keys, update_keys)


def collected(value: Operand, update: Operand, value_keys: Keys, update_keys: Keys) -> Metric:
    graph_of(value).add_to_collections(value_keys or (), value)
    graph_of(value).add_to_collections(update_keys or (), update)
    return value, update
