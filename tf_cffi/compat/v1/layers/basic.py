"""Dense, dropout and flattening layers."""

from __future__ import annotations

import math
from typing import Any

from .... import ops
from ....api import nn
from ....api.initializers import zeros_initializer
from ....api.linear_algebra import tensordot
from ....core.dtypes import as_dtype
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike
from ....dispatch import convert
from ....variables import Variable
from .arguments import format_of, function_of, known_size, smart_cond
from .by_name import activation_for
from .layer import Initializer, InputSpec, Layer, Scope, Transform

ZEROS = zeros_initializer()


class Affine(Layer):
    """What dense and convolutional layers share: a kernel, a bias and an activation."""

    bias: Variable | None

    def __init__(
        self,
        units: int,
        activation: Transform | str = None,
        use_bias: bool = True,
        kernel_initializer: Initializer = None,
        bias_initializer: Initializer = ZEROS,
        kernel_regularizer: Transform = None,
        bias_regularizer: Transform = None,
        activity_regularizer: Transform = None,
        kernel_constraint: Transform = None,
        bias_constraint: Transform = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.units, self.activation, self.use_bias = int(units), activation_for(activation), use_bias
        self.kernel_initializer, self.bias_initializer = kernel_initializer, bias_initializer
        self.kernel_regularizer, self.bias_regularizer = kernel_regularizer, bias_regularizer
        self.kernel_constraint, self.bias_constraint = kernel_constraint, bias_constraint

    def _part(self, name: str, shape: list[int]) -> Variable:
        """A variable with the initializer, the regularizer and the constraint that were given for it."""
        role = name.removesuffix("_kernel")
        given = {option: getattr(self, f"{role}_{option}") for option in ("initializer", "regularizer", "constraint")}
        return self.add_weight(name, shape, **given)

    def _finished(self, x: Operand, layout: str | None = None) -> Operand:
        x = x if self.bias is None else nn.bias_add(x, self.bias, layout)
        return x if self.activation is None else self.activation(x)


class Dense(Affine):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    def build(self, input_shape: ShapeLike) -> None:
        if not (as_dtype(self.dtype or "float32").is_floating or "complex" in str(self.dtype)):
            raise TypeError(f"{self.name} needs floating-point numbers, not {self.dtype}")
        width = known_size(input_shape, -1, self.name)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: width})
        self.kernel = self._part("kernel", [width, self.units])
        self.bias = self._part("bias", [self.units]) if self.use_bias else None
        self.built = True

    def call(self, inputs: TensorLike) -> Operand:
        x = convert(inputs)
        if len(x.static_shape or ()) > 2:
            return self._finished(tensordot(x, self.kernel, 1, "Tensordot"))
        return self._finished(ops.mat_mul(x, self.kernel))


class Dropout(Layer):
    """Drops the fraction `rate` of the elements, but only if called with a true `training`."""

    def __init__(
        self,
        rate: TensorLike = 0.5,
        noise_shape: TensorLike = None,
        seed: int | None = None,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: TensorLike, training: TensorLike = False) -> Operand:
        output: Operand = smart_cond(
            training,
            lambda: nn.dropout(inputs, None, self.noise_shape, self.seed, rate=self.rate),
            lambda: ops.identity(inputs),
        )
        return output


class Flatten(Layer):
    """Keeps the first axis and joins the others, with the channels last."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = format_of(data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: TensorLike) -> Operand:
        x = convert(inputs)
        batch, *sizes = x.static_shape or ()
        if self.data_format == "channels_first" and len(sizes) > 1:
            x = ops.transpose(x, [0, *range(2, len(sizes) + 1), 1])
        if None in sizes or 0 in sizes:
            return ops.reshape(x, [ops.shape(x)[0] if batch is None else batch, 0 if 0 in sizes else -1])
        return ops.reshape(x, [-1, math.prod(filter(None, sizes))])


dense = function_of(Dense, "dense")


def dropout(
    inputs: TensorLike,
    rate: TensorLike = 0.5,
    noise_shape: TensorLike = None,
    seed: int | None = None,
    training: TensorLike = False,
    name: str | None = None,
) -> Operand:
    """Applies a new `Dropout` to `inputs`."""
    output: Operand = Dropout(rate, noise_shape, seed, name)(inputs, training=training)
    return output


def flatten(inputs: TensorLike, name: str | None = None, data_format: str = "channels_last") -> Operand:
    """Applies a new `Flatten` to `inputs`."""
    output: Operand = Flatten(data_format, name=name)(inputs)
    return output
