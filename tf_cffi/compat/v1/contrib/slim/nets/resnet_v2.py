"""Residual networks that normalize and activate before each unit's convolutions."""

from __future__ import annotations

from ......api import nn
from ......api.variable_scopes import variable_scope
from ......core.operands.operand import Operand
from ...framework import add_arg_scope
from ...layers import batch_norm, conv2d, utils
from . import resnet_utils


@add_arg_scope
def bottleneck(
    inputs: Operand,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: utils.Collections = None,
    scope: str | None = None,
) -> Operand:
    with variable_scope(scope, "bottleneck_v2", [inputs]) as opened:
        x, bare = (
            batch_norm(inputs, activation_fn=nn.relu, scope="preact"),
            {"activation_fn": None, "normalizer_fn": None},
        )
        keeps_depth = utils.last_dimension(inputs.static_shape, 4) == depth
        shortcut = (
            resnet_utils.subsample(inputs, stride, "shortcut")
            if keeps_depth
            else conv2d(x, depth, 1, stride=stride, **bare, scope="shortcut")
        )
        x = resnet_utils.conv2d_same(
            conv2d(x, depth_bottleneck, 1, stride=1, scope="conv1"), depth_bottleneck, 3, stride, rate, "conv2"
        )
        x = shortcut + conv2d(x, depth, 1, stride=1, **bare, scope="conv3")
        return utils.collect_named_outputs(outputs_collections, opened.name, x)


resnet_arg_scope = resnet_utils.resnet_arg_scope
resnet_v2_block = resnet_utils.block_maker(bottleneck)
resnet_v2 = resnet_utils.network_maker("resnet_v2", bottleneck, preactivates=True)
resnet_v2_50, resnet_v2_101, resnet_v2_152, resnet_v2_200 = (
    resnet_utils.of_depth(depth, resnet_v2, resnet_v2_block) for depth in resnet_utils.UNITS
)
