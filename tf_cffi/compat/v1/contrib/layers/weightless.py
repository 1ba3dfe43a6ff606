"""Layers without variables, and ways to apply a layer several times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..... import name_scope, one_hot, ops, reduce_max, reduce_sum
from .....api import nn
from .....api.variable_scopes import variable_scope
from .....core.operands.indexing import dimensions
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....dispatch import convert
from ... import layers
from ...layers.arguments import Sizes, known_size, layout_of, sizes_of
from ...layers.layer import Scope
from ..framework.arg_scopes import add_arg_scope
from .model_scopes import model_scope
from .utils import Collections, collect_named_outputs, format_named


def _pooling(name: str, default_scope: str, summary: str, rank: int) -> Callable[..., Operand]:
    def pool(
        inputs: TensorLike,
        kernel_size: Sizes,
        stride: Sizes = 2,
        padding: str = "VALID",
        data_format: str = layout_of("channels_last", rank),
        outputs_collections: Collections = None,
        scope: str | None = None,
    ) -> Operand:
        with name_scope(scope, default_scope, [inputs]) as alias:
            sizes, steps = sizes_of("kernel_size", kernel_size, rank), sizes_of("stride", stride, rank)
            pooled = nn.pool(inputs, sizes, summary, steps, padding.upper(), layout_of(format_named(data_format), rank))
            return collect_named_outputs(outputs_collections, alias, pooled)

    pool.__name__ = pool.__qualname__ = name
    return add_arg_scope(pool)


avg_pool2d = _pooling("avg_pool2d", "AvgPool2D", "AVG", 2)
avg_pool3d = _pooling("avg_pool3d", "AvgPool3D", "AVG", 3)
max_pool2d = _pooling("max_pool2d", "MaxPool2D", "MAX", 2)
max_pool3d = _pooling("max_pool3d", "MaxPool3D", "MAX", 3)


@add_arg_scope
def dropout(
    inputs: TensorLike,
    keep_prob: TensorLike = 0.5,
    noise_shape: TensorLike = None,
    is_training: TensorLike = True,
    outputs_collections: Collections = None,
    scope: Scope = None,
    seed: int | None = None,
) -> Operand:
    with model_scope(scope, "Dropout", inputs, outputs_collections=outputs_collections) as model:
        layer = layers.Dropout(1 - keep_prob, noise_shape, seed, **model.placement)
        return model.output(layer(convert(inputs), training=is_training))


@add_arg_scope
def flatten(inputs: TensorLike, outputs_collections: Collections = None, scope: str | None = None) -> Operand:
    with name_scope(scope, "Flatten", [inputs]) as alias:
        return collect_named_outputs(outputs_collections, alias, layers.flatten(convert(inputs)))


@add_arg_scope
def one_hot_encoding(
    labels: TensorLike,
    num_classes: TensorLike,
    on_value: TensorLike = 1.0,
    off_value: TensorLike = 0.0,
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Operand:
    with name_scope(scope, "OneHotEncoding", [labels, num_classes]) as alias:
        return collect_named_outputs(outputs_collections, alias, one_hot(labels, num_classes, on_value, off_value))


@add_arg_scope
def softmax(logits: TensorLike, scope: Scope = None) -> Operand:
    """Along the last axis. Frozen models are known by the name of its last op, such as "Predictions/Reshape_1"."""
    with variable_scope(scope, "softmax", [logits]):
        x = convert(logits)
        rows = ops.reshape(x, [-1, known_size(x.static_shape, -1, "softmax")])
        output = ops.reshape(ops.softmax(rows), ops.shape(x))
        output.set_shape(x.static_shape)
        return output


@add_arg_scope
def unit_norm(inputs: TensorLike, dim: int, epsilon: float = 1e-7, scope: Scope = None) -> Operand:
    with variable_scope(scope, "UnitNorm", [inputs]):
        x = convert(inputs)
        return x / ops.sqrt(epsilon + reduce_sum(ops.square(x), dim, True))


@add_arg_scope
def maxout(inputs: TensorLike, num_units: int, axis: int = -1, scope: Scope = None) -> Operand:
    """The largest element of each of `num_units` groups."""
    with variable_scope(scope, "MaxOut", [inputs]):
        x = convert(inputs)
        size, sizes = known_size(x.static_shape, axis, "maxout"), list(dimensions(x, "maxout"))
        if size % num_units:
            raise ValueError(f"maxout cannot split {size} features into {num_units} groups")
        sizes[axis] = num_units
        return reduce_max(ops.reshape(x, [*sizes, size // num_units]), -1)


def _chain(
    inputs: TensorLike, layer: Callable[..., Operand], calls: Sequence[Sequence[Any]], kind: str, kwargs: dict[str, Any]
) -> Operand:
    scope = kwargs.pop("scope", None)
    with variable_scope(scope, kind, [inputs]):
        x = convert(inputs)
        stem = scope or getattr(getattr(layer, "func", layer), "__name__", kind.lower())
        for number, args in enumerate(calls, 1):
            x = layer(x, *args, scope=f"{stem}_{number}", **kwargs)
        return x


def repeat(inputs: TensorLike, repetitions: int, layer: Callable[..., Operand], *args: Any, **kwargs: Any) -> Operand:
    """Applies `layer` that many times, in scopes such as "conv3/conv3_1"."""
    return _chain(inputs, layer, [args] * repetitions, "Repeat", kwargs)


def stack(inputs: TensorLike, layer: Callable[..., Operand], stack_args: Sequence[Any], **kwargs: Any) -> Operand:
    """Applies `layer` once for each argument, or list of arguments, in `stack_args`."""
    if not isinstance(stack_args, (list, tuple)):
        raise ValueError(f"stack_args must be a list, not {stack_args!r}")
    calls = [args if isinstance(args, (list, tuple)) else [args] for args in stack_args]
    return _chain(inputs, layer, calls, "Stack", kwargs)
