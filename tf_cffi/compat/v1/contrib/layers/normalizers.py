"""Batch, layer, instance and group normalization."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..... import ops
from .....api import nn
from .....api.variable_scopes import get_variable, variable_scope
from .....core.graph.collections import GraphKeys
from .....core.operands.indexing import dimensions
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....dispatch import convert, graph_of
from ...layers.arguments import known_size
from ...layers.basic import ZEROS
from ...layers.batch_statistics import ONES, BatchNormalization, moved
from ...layers.layer import Initializer, Scope, Transform
from ..framework.arg_scopes import add_arg_scope
from .model_scopes import model_scope
from .utils import Collections, VariableCollections, format_named


class _BatchNorm(BatchNormalization):
    """The form for what `tf.layers` lacks. It makes beta first, and also fuses for matrices."""

    _order = ("beta", "gamma")
    _fused_ranks = (2, 4)

    def __init__(self, collections: Collections, debiases: bool, **options: Any) -> None:
        super().__init__(**options)
        self._collections, self._debiases = collections, debiases

    def _moved_mean(self, mean: Operand, rate: Operand, share: Operand) -> Operand:
        if not self._debiases:
            return super()._moved_mean(mean, rate, share)
        average = self.moving_mean
        getter = (lambda get, *args, **kwargs: get(*args, **kwargs)) if self.fused else None  # not as model variables
        with variable_scope(average.op.name, auxiliary_name_scope=False):
            biased, count = (
                get_variable(role, shape, mean.dtype, ZEROS, trainable=False, custom_getter=getter)
                for role, shape in (("biased", average.static_shape), ("local_step", ()))
            )
        debiased = moved(biased, mean, rate) / (1 - (1 - rate) ** count.assign_add(share))
        updated: Operand = average.assign(ops.select_v2(share > 0, debiased, average), name="AssignMovingAvg")
        return updated

    def _with_updates(self, output: Operand, updates: list[Operand]) -> Operand:
        graph = graph_of(output)
        if self._collections is None:
            with graph.control_dependencies(updates):
                return ops.identity(output)
        for update in updates:
            graph.add_to_collections(
                [self._collections] if isinstance(self._collections, str) else self._collections, update
            )
        return output


@add_arg_scope
def batch_norm(
    inputs: TensorLike,
    decay: TensorLike = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Transform = None,
    param_initializers: Mapping[str, Initializer] | None = None,
    param_regularizers: Mapping[str, Transform] | None = None,
    updates_collections: Collections = GraphKeys.UPDATE_OPS,
    is_training: TensorLike = True,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    batch_weights: None = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Scope = None,
    renorm: bool = False,
    renorm_clipping: object = None,
    renorm_decay: float = 0.99,
    adjustment: object = None,
) -> Operand:
    """With None for `updates_collections`, computing the output also moves the averages."""
    if batch_weights is not None:
        raise NotImplementedError("batch_norm does not support batch_weights")
    with model_scope(scope, "BatchNorm", inputs, reuse, variables_collections, outputs_collections) as model:
        x = convert(inputs)
        rank, fused = len(x.static_shape or ()), fused is None or fused
        is_plain = updates_collections == GraphKeys.UPDATE_OPS and not (
            zero_debias_moving_mean or (fused and rank == 2)
        )
        regularizers = param_regularizers if is_plain or (fused and rank in (2, 4)) else None  # as in TensorFlow 1
        options = {
            "axis": 1 if format_named(data_format) == "channels_first" else -1,
            "momentum": decay,
            "epsilon": epsilon,
            "center": center,
            "scale": scale,
            "renorm": renorm,
            "fused": fused,
            "trainable": trainable,
            "adjustment": adjustment,
            **{f"{role}_initializer": given for role, given in (param_initializers or {}).items()},
            **{f"{role}_regularizer": given for role, given in (regularizers or {}).items()},
            **model.placement,
        }
        layer = (
            BatchNormalization(**options)
            if is_plain
            else _BatchNorm(updates_collections, zero_debias_moving_mean, **options)
        )
        return model.output(layer(x, training=is_training), activation_fn)


def _standardized(
    x: Operand,
    axes: Sequence[int],
    epsilon: float,
    wanted: tuple[bool, bool],
    shape: Sequence[int],
    spread: Sequence[int],
    initializers: Mapping[str, Initializer] | None,
    trainable: bool,
) -> Operand:
    """Normalizes along `axes`. The wanted ones of beta and gamma are made with `shape`, and applied with `spread`."""
    parts: list[Operand | None] = []
    for role, default, is_wanted in zip(("beta", "gamma"), (ZEROS, ONES), wanted, strict=True):
        initializer = (initializers or {}).get(role, default)
        part = get_variable(role, shape, x.dtype, initializer, trainable=trainable) if is_wanted else None
        parts.append(part if part is None or spread == shape else ops.reshape(part, spread))
    return nn.batch_normalization(x, *nn.moments(x, axes, keepdims=True), parts[0], parts[1], epsilon)


@add_arg_scope
def layer_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    activation_fn: Transform = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Scope = None,
) -> Operand:
    """Normalizes along the axes from `begin_norm_axis` on. Beta and gamma span those from `begin_params_axis` on."""
    with model_scope(scope, "LayerNorm", inputs, reuse, variables_collections, outputs_collections) as model:
        x = convert(inputs)
        axes = range(len(x.static_shape or ()))
        if max(begin_norm_axis, begin_params_axis) >= len(axes):
            raise ValueError(
                f"layer_norm needs an input with the axes {begin_norm_axis} and {begin_params_axis}: {x!r}"
            )
        shape = [known_size(x.static_shape, axis, "layer_norm") for axis in axes[begin_params_axis:]]
        epsilon = 1e-3 if x.dtype.name == "float16" else 1e-12
        x = _standardized(x, list(axes[begin_norm_axis:]), epsilon, (center, scale), shape, shape, None, trainable)
        return model.output(x, activation_fn)


@add_arg_scope
def instance_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Transform = None,
    param_initializers: Mapping[str, Initializer] | None = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Scope = None,
) -> Operand:
    """Normalizes each channel of each example."""
    with model_scope(scope, "InstanceNorm", inputs, reuse, variables_collections, outputs_collections) as model:
        x = convert(inputs)
        rank = len(x.static_shape or ())
        channel = 1 if format_named(data_format) == "channels_first" else rank - 1
        shape = [known_size(x.static_shape, channel, "instance_norm")]
        axes, spread = [axis for axis in range(1, rank) if axis != channel], shape + [1] * (rank - 1 - channel)
        x = _standardized(x, axes, epsilon, (center, scale), shape, spread, param_initializers, trainable)
        return model.output(x, activation_fn)


@add_arg_scope
def group_norm(
    inputs: TensorLike,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Transform = None,
    param_initializers: Mapping[str, Initializer] | None = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
    mean_close_to_zero: bool = False,
) -> Operand:
    """Normalizes each of `groups` runs of channels, together with the `reduction_axes`."""
    with model_scope(scope, "GroupNorm", inputs, reuse, variables_collections, outputs_collections) as model:
        x = convert(inputs)
        channels, sizes = known_size(x.static_shape, channels_axis, "group_norm"), list(dimensions(x, "group_norm"))
        channel, *others = (range(len(sizes))[axis] for axis in (channels_axis, *reduction_axes))
        if channels % groups or channel in others:
            raise ValueError(
                f"group_norm needs {groups} equal groups of channels on an axis that it does not reduce: {x!r}"
            )
        split, after = [groups, channels // groups], sizes[channel + 1 :]
        grouped = ops.reshape(x, [*sizes[:channel], *split, *after])
        axes, spread = [channel + 1, *(axis + (axis > channel) for axis in others)], split + [1] * len(after)
        grouped = _standardized(
            grouped, axes, epsilon, (center, scale), [channels], spread, param_initializers, trainable
        )
        return model.output(ops.reshape(grouped, sizes), activation_fn)
