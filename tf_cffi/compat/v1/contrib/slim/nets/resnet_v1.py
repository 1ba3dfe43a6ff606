"""Residual networks that activate after each sum."""

from __future__ import annotations

from ......api import nn
from ......api.variable_scopes import variable_scope
from ......core.operands.operand import Operand
from ...framework import add_arg_scope
from ...layers import conv2d, utils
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
    with variable_scope(scope, "bottleneck_v1", [inputs]) as opened:
        if utils.last_dimension(inputs.static_shape, 4) == depth:
            shortcut = resnet_utils.subsample(inputs, stride, "shortcut")
        else:
            shortcut = conv2d(inputs, depth, 1, stride=stride, activation_fn=None, scope="shortcut")
        x = conv2d(inputs, depth_bottleneck, 1, stride=1, scope="conv1")
        x = resnet_utils.conv2d_same(x, depth_bottleneck, 3, stride, rate, "conv2")
        x = nn.relu(shortcut + conv2d(x, depth, 1, stride=1, activation_fn=None, scope="conv3"))
        return utils.collect_named_outputs(outputs_collections, opened.name, x)


resnet_arg_scope = resnet_utils.resnet_arg_scope
resnet_v1_block = resnet_utils.block_maker(bottleneck)
resnet_v1 = resnet_utils.network_maker("resnet_v1", bottleneck, preactivates=False)
resnet_v1_50, resnet_v1_101, resnet_v1_152, resnet_v1_200 = (
    resnet_utils.of_depth(depth, resnet_v1, resnet_v1_block) for depth in resnet_utils.UNITS
)
