"""What both versions of the residual networks of He et al. (2015, 2016) are made of."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ...... import ops, reduce_mean
from ......api import nn
from ......api.variable_scopes import variable_scope
from ......core.operands.operand import Operand
from ......core.operands.target import TensorLike
from ... import layers
from ...framework import add_arg_scope, arg_scope
from ...layers import utils

Outputs: TypeAlias = tuple[Operand, dict[str, Operand]]  # the last one, and all by the names of their scopes
UNITS: Mapping[int, Sequence[int]] = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}


class Block(NamedTuple):
    """`unit_fn` is applied once for each dict of arguments in `args`."""

    scope: str
    unit_fn: Callable[..., Operand]
    args: Sequence[Mapping[str, Any]]


def subsample(inputs: Operand, factor: int, scope: str | None = None) -> Operand:
    return inputs if factor == 1 else layers.max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: Operand, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: str | None = None
) -> Operand:
    """Pads as a stride of 1 would, so that the windows' places do not depend on the input's size."""
    if stride != 1:
        margin = (kernel_size - 1) * rate
        inputs = ops.pad(inputs, [[0, 0], *[[margin // 2, margin - margin // 2]] * 2, [0, 0]])
    padding = "SAME" if stride == 1 else "VALID"
    return layers.conv2d(inputs, num_outputs, kernel_size, stride=stride, padding=padding, rate=rate, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: Operand,
    blocks: Sequence[Block],
    output_stride: float | None = None,
    outputs_collections: utils.Collections = None,
) -> Operand:
    """Once the strides so far multiply to `output_stride`, later ones become dilations."""
    reached, rate = 1, 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as scope:
            for number, unit in enumerate(block.args, 1):
                stride, dilates = unit.get("stride", 1), reached == output_stride
                with variable_scope(f"unit_{number}"):
                    net = block.unit_fn(net, rate=rate, **({**unit, "stride": 1} if dilates else unit))
                reached, rate = (reached, rate * stride) if dilates else (reached * stride, rate)
            utils.collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, reached):
        raise ValueError(f"The strides of these blocks do not multiply to {output_stride}")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> dict[str, dict[str, Any]]:
    normalizing: dict[str, Any] = {"decay": batch_norm_decay, "epsilon": batch_norm_epsilon, "scale": batch_norm_scale}
    normalizing["updates_collections"] = "update_ops"
    with (
        arg_scope(
            [layers.conv2d],
            weights_regularizer=layers.l2_regularizer(weight_decay),
            weights_initializer=layers.variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=layers.batch_norm,
            normalizer_params=normalizing,
        ),
        arg_scope([layers.batch_norm], **normalizing),
        arg_scope([layers.max_pool2d], padding="SAME") as scope,
    ):
        return scope


def block_maker(unit_fn: Callable[..., Operand]) -> Callable[..., Block]:
    def block(scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        """Only its last unit has the stride."""
        depths = {"depth": 4 * base_depth, "depth_bottleneck": base_depth}
        return Block(scope, unit_fn, [depths | {"stride": each} for each in [1] * (num_units - 1) + [stride]])

    return block


def network_maker(name: str, unit_fn: Callable[..., Operand], preactivates: bool) -> Callable[..., Outputs]:
    bare = {"activation_fn": None, "normalizer_fn": None}

    def network(
        inputs: TensorLike,
        blocks: Sequence[Block],
        num_classes: int | None = None,
        is_training: TensorLike = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        include_root_block: bool = True,
        reuse: Any = None,
        scope: str | None = None,
    ) -> Outputs:
        with variable_scope(scope, name, [inputs], reuse=reuse) as opened:
            ends, x = f"{opened.original_name_scope}_end_points", inputs
            with (
                arg_scope([layers.conv2d, unit_fn, stack_blocks_dense], outputs_collections=ends),
                arg_scope([layers.batch_norm], is_training=is_training),
            ):
                if include_root_block:
                    with arg_scope([layers.conv2d], **bare) if preactivates else contextlib.nullcontext():
                        x = layers.max_pool2d(conv2d_same(x, 64, 7, 2, scope="conv1"), 3, stride=2, scope="pool1")
                x = stack_blocks_dense(x, blocks, output_stride and output_stride / (4 if include_root_block else 1))
                if preactivates:
                    x = layers.batch_norm(x, activation_fn=nn.relu, scope="postnorm")
                if global_pool:
                    x = reduce_mean(x, [1, 2], True, "pool5")
                if num_classes is not None:
                    x = layers.conv2d(x, num_classes, 1, **bare, scope="logits")
            end_points = utils.convert_collection_to_dict(ends)
            if num_classes is not None:
                end_points["predictions"] = layers.softmax(x, scope="predictions")
            return x, end_points

    network.__name__ = network.__qualname__ = name
    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


def of_depth(depth: int, network: Callable[..., Outputs], block: Callable[..., Block]) -> Callable[..., Outputs]:
    name = f"{network.__name__}_{depth}"

    def sized(
        inputs: TensorLike,
        num_classes: int | None = None,
        is_training: TensorLike = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        reuse: Any = None,
        scope: str | None = name,
    ) -> Outputs:
        blocks = [block(f"block{i}", 32 << i, units, 2 if i < 4 else 1) for i, units in enumerate(UNITS[depth], 1)]
        return network(inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope)

    sized.__name__ = sized.__qualname__ = name
    return sized
