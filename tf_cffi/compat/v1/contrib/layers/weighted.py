"""Layers with weights, each followed by a normalizer or a bias, and then an activation."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from ..... import ops
from .....api import nn
from .....api.variable_scopes import get_variable
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....dispatch import convert
from ... import layers
from ...layers.arguments import Sizes, sizes_of
from ...layers.basic import ZEROS
from ...layers.layer import Initializer, Scope, Transform
from ..framework.arg_scopes import add_arg_scope
from .model_scopes import model_scope
from .utils import Collections, VariableCollections, channel_dimension, format_named
from .weight_recipes import xavier_initializer

_Normalizer: TypeAlias = Callable[..., Operand] | None
_XAVIER = xavier_initializer()


def _bias(normalizer_fn: _Normalizer, initializer: Initializer, regularizer: Transform) -> dict[str, Any]:
    is_wanted = normalizer_fn is None and initializer is not None
    return {"use_bias": is_wanted, "bias_initializer": initializer, "bias_regularizer": regularizer}


@add_arg_scope
def fully_connected(
    inputs: TensorLike,
    num_outputs: int,
    activation_fn: Transform = nn.relu,
    normalizer_fn: _Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Initializer = _XAVIER,
    weights_regularizer: Transform = None,
    biases_initializer: Initializer = ZEROS,
    biases_regularizer: Transform = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Operand:
    with model_scope(scope, "fully_connected", inputs, reuse, variables_collections, outputs_collections) as model:
        layer = layers.Dense(
            num_outputs,
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            trainable=trainable,
            **_bias(normalizer_fn, biases_initializer, biases_regularizer),
            **model.placement,
        )
        return model.output(layer(convert(inputs)), activation_fn, normalizer_fn, normalizer_params)


def _convolution(name: str, default_scope: str, *kinds: type[layers.Layer]) -> Callable[..., Operand]:
    """The function that applies whichever of these kinds of layer fits its input's rank."""
    by_rank = {kind.rank + 2: kind for kind in kinds}  # type: ignore[attr-defined]

    def convolve(
        inputs: TensorLike,
        num_outputs: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: str = "SAME",
        data_format: str | None = None,
        rate: Sizes = 1,
        activation_fn: Transform = nn.relu,
        normalizer_fn: _Normalizer = None,
        normalizer_params: Mapping[str, Any] | None = None,
        weights_initializer: Initializer = _XAVIER,
        weights_regularizer: Transform = None,
        biases_initializer: Initializer = ZEROS,
        biases_regularizer: Transform = None,
        reuse: Any = None,
        variables_collections: VariableCollections = None,
        outputs_collections: Collections = None,
        trainable: bool = True,
        scope: Scope = None,
        conv_dims: int | None = None,
    ) -> Operand:
        with model_scope(scope, default_scope, inputs, reuse, variables_collections, outputs_collections) as model:
            x = convert(inputs)
            if (kind := by_rank.get(len(x.static_shape or ()))) is None:
                raise ValueError(f"{name} needs an input of rank {' or '.join(map(str, by_rank))}, not {x!r}")
            if conv_dims not in (None, kind.rank):  # type: ignore[attr-defined]
                raise ValueError(f"{name} needs an input with {conv_dims} spatial axes, not {x!r}")
            options = {
                "kernel_initializer": weights_initializer,
                "kernel_regularizer": weights_regularizer,
                "trainable": trainable,
                **({} if rate == 1 else {"dilation_rate": rate}),
                **_bias(normalizer_fn, biases_initializer, biases_regularizer),
                **model.placement,
            }
            layer = kind(num_outputs, kernel_size, stride, padding, format_named(data_format), **options)  # type: ignore[call-arg,arg-type]
            return model.output(layer(x), activation_fn, normalizer_fn, normalizer_params)

    return _presented(convolve, name, *["conv_dims"] * (len(kinds) == 1))


def _presented(function: Callable[..., Operand], name: str, *hidden: str) -> Callable[..., Operand]:
    signature = inspect.signature(function)
    shown = [each for each in signature.parameters.values() if each.name not in hidden]
    function.__name__ = function.__qualname__ = name
    function.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]
    return function


def _transposed(name: str, default_scope: str, kind: type[layers.Layer]) -> Callable[..., Operand]:
    """These functions have no `rate` among their arguments."""
    plain = _convolution(name, default_scope, kind)

    @functools.wraps(plain)
    def spread(*args: Any, **kwargs: Any) -> Operand:
        return plain(*args[:6], *[1] * (len(args) > 6), *args[6:], **kwargs)

    return _presented(spread, name, "rate")


convolution = add_arg_scope(_convolution("convolution", "Conv", layers.Conv1D, layers.Conv2D, layers.Conv3D))
conv1d = convolution1d = add_arg_scope(_convolution("convolution1d", "Conv", layers.Conv1D))
conv2d = convolution2d = add_arg_scope(_convolution("convolution2d", "Conv", layers.Conv2D))
conv3d = convolution3d = add_arg_scope(_convolution("convolution3d", "Conv", layers.Conv3D))
conv2d_transpose = convolution2d_transpose = add_arg_scope(
    _transposed("convolution2d_transpose", "Conv2d_transpose", layers.Conv2DTranspose)
)
conv3d_transpose = convolution3d_transpose = add_arg_scope(
    _transposed("convolution3d_transpose", "Conv3d_transpose", layers.Conv3DTranspose)
)
relu = functools.partial(fully_connected, activation_fn=nn.relu)
relu6 = functools.partial(fully_connected, activation_fn=nn.relu6)
linear = functools.partial(fully_connected, activation_fn=None)


@add_arg_scope
def separable_convolution2d(
    inputs: TensorLike,
    num_outputs: int | None,
    kernel_size: Sizes,
    depth_multiplier: int = 1,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Sizes = 1,
    activation_fn: Transform = nn.relu,
    normalizer_fn: _Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Initializer = _XAVIER,
    pointwise_initializer: Initializer = None,
    weights_regularizer: Transform = None,
    biases_initializer: Initializer = ZEROS,
    biases_regularizer: Transform = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Operand:
    """With None for `num_outputs`, only the depthwise half."""
    with model_scope(scope, "SeparableConv2d", inputs, reuse, variables_collections, outputs_collections) as model:
        x, bias = convert(inputs), _bias(normalizer_fn, biases_initializer, biases_regularizer)
        if num_outputs is not None:
            x = layers.SeparableConv2D(
                num_outputs,
                kernel_size,
                stride,
                padding,
                format_named(data_format),
                rate,
                depth_multiplier,
                depthwise_initializer=weights_initializer,
                pointwise_initializer=weights_initializer if pointwise_initializer is None else pointwise_initializer,
                depthwise_regularizer=weights_regularizer,
                pointwise_regularizer=weights_regularizer,
                trainable=trainable,
                **bias,
                **model.placement,
            )(x)
        else:
            channels = channel_dimension(x.static_shape, data_format, 4)
            shape = [*sizes_of("kernel_size", kernel_size, 2), channels, int(depth_multiplier)]
            kernel = get_variable(
                "depthwise_weights", shape, x.dtype, weights_initializer, weights_regularizer, trainable
            )
            steps, rates = sizes_of("stride", stride, 2), sizes_of("rate", rate, 2)
            x = nn.depthwise_conv2d(x, kernel, steps, padding, rates, "depthwise", data_format)
            if bias["use_bias"]:
                x = _biased(x, biases_initializer, biases_regularizer, trainable, data_format)
        return model.output(x, activation_fn, normalizer_fn, normalizer_params)


separable_conv2d = separable_convolution2d


@add_arg_scope
def convolution2d_in_plane(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    activation_fn: Transform = nn.relu,
    normalizer_fn: _Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Initializer = _XAVIER,
    weights_regularizer: Transform = None,
    biases_initializer: Initializer = ZEROS,
    biases_regularizer: Transform = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Operand:
    """Applies one and the same kernel to each channel."""
    with model_scope(scope, "ConvInPlane", inputs, reuse, variables_collections, outputs_collections) as model:
        x, shape = convert(inputs), [*sizes_of("kernel_size", kernel_size, 2), 1, 1]
        kernel = get_variable("weights", shape, x.dtype, weights_initializer, weights_regularizer, trainable)
        kernels = ops.tile(kernel, [1, 1, channel_dimension(x.static_shape, "NHWC", 4), 1])
        x = nn.depthwise_conv2d(x, kernels, sizes_of("stride", stride, 2), padding)
        if normalizer_fn is None and biases_initializer is not None:
            x = _biased(x, biases_initializer, biases_regularizer, trainable, "NHWC")
        return model.output(x, activation_fn, normalizer_fn, normalizer_params)


conv2d_in_plane = convolution2d_in_plane


def _biased(x: Operand, initializer: Initializer, regularizer: Transform, trainable: bool, data_format: str) -> Operand:
    shape = [channel_dimension(x.static_shape, data_format)]
    return nn.bias_add(x, get_variable("biases", shape, x.dtype, initializer, regularizer, trainable), data_format)


@add_arg_scope
def bias_add(
    inputs: TensorLike,
    activation_fn: Transform = None,
    initializer: Initializer = ZEROS,
    regularizer: Transform = None,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Scope = None,
) -> Operand:
    with model_scope(scope, "BiasAdd", inputs, reuse, variables_collections, outputs_collections) as model:
        return model.output(_biased(convert(inputs), initializer, regularizer, trainable, data_format), activation_fn)


def embed_sequence(
    ids: TensorLike,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Initializer = None,
    regularizer: Transform = None,
    trainable: bool = True,
    scope: Scope = None,
    reuse: Any = None,
) -> Operand:
    """The rows of a table named "embeddings". Its sizes may be left out when it is reused."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError("embed_sequence needs vocab_size and embed_dim, unless it reuses its table")
    with model_scope(scope, "EmbedSequence", ids, reuse):
        table = get_variable("embeddings", [vocab_size, embed_dim], "float32", initializer, regularizer, trainable)
        return nn.embedding_lookup(table, ids)
