"""The VGG networks of Simonyan and Zisserman (2014)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...... import ops
from ......api import nn
from ......api.initializers import zeros_initializer
from ......api.variable_scopes import variable_scope
from ......core.operands.operand import Operand
from ......core.operands.target import TensorLike
from ...framework import arg_scope
from ...layers import conv2d, dropout, fully_connected, l2_regularizer, max_pool2d, repeat, utils


def vgg_arg_scope(weight_decay: float = 0.0005) -> dict[str, dict[str, Any]]:
    defaults = {"activation_fn": nn.relu, "biases_initializer": zeros_initializer()}
    with (
        arg_scope([conv2d, fully_connected], weights_regularizer=l2_regularizer(weight_decay), **defaults),
        arg_scope([conv2d], padding="SAME") as scope,
    ):
        return scope


def _vgg(name: str, depths: Sequence[int]) -> Callable[..., tuple[Operand, dict[str, Operand]]]:
    def network(
        inputs: TensorLike,
        num_classes: int = 1000,
        is_training: TensorLike = True,
        dropout_keep_prob: TensorLike = 0.5,
        spatial_squeeze: bool = True,
        scope: str | None = name,
    ) -> tuple[Operand, dict[str, Operand]]:
        """The logits, and each layer's output by the name of its scope."""
        with variable_scope(scope, name, [inputs]) as opened:
            ends, x = f"{opened.original_name_scope}_end_points", inputs
            with arg_scope([conv2d, max_pool2d], outputs_collections=ends):
                for stage, depth in enumerate(depths, 1):
                    x = repeat(x, depth, conv2d, min(32 << stage, 512), 3, scope=f"conv{stage}")
                    x = max_pool2d(x, 2, scope=f"pool{stage}")
                for stage, window in ((6, {"kernel_size": 7, "padding": "VALID"}), (7, {"kernel_size": 1})):
                    x = conv2d(x, 4096, **window, scope=f"fc{stage}")
                    x = dropout(x, dropout_keep_prob, is_training=is_training, scope=f"dropout{stage}")
                x = conv2d(x, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8")
            end_points = utils.convert_collection_to_dict(ends)
            if spatial_squeeze:
                x = end_points[f"{opened.name}/fc8"] = ops.squeeze(x, [1, 2], "fc8/squeezed")
            return x, end_points

    network.__name__ = network.__qualname__ = name
    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


vgg_a = _vgg("vgg_a", (1, 1, 2, 2, 2))
vgg_16 = vgg_d = _vgg("vgg_16", (2, 2, 3, 3, 3))
vgg_19 = vgg_e = _vgg("vgg_19", (2, 2, 4, 4, 4))
