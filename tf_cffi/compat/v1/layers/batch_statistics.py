"""Batch normalization."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import ops
from ....api import nn
from ....api.casting import cast
from ....api.creation import ones, zeros
from ....api.initializers import ones_initializer
from ....core import dtypes
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.shapes import ShapeLike, as_shape
from ....dispatch import convert
from ....variables import Variable
from .arguments import known_size, smart_cond, smart_constant_value
from .basic import ZEROS
from .layer import Initializer, InputSpec, Layer, Scope, Transform

ONES = ones_initializer()
_LEAST_FUSED_EPSILON = 1.001e-5
_Normalized = tuple[Operand, Operand, Operand]  # the output, and the mean and the variance that it used


class BatchNormalization(Layer):
    """Normalizes by the batch's statistics in training, and otherwise by their moving averages.

    The ops that move the averages join `UPDATE_OPS`. The fused form, which is the default for images, averages the
    unbiased variance; the other averages the batch's own.
    """

    _order: Sequence[str] = ("gamma", "beta")
    _fused_ranks: Sequence[int] = (4,)

    def __init__(
        self,
        axis: int | Sequence[int] = -1,
        momentum: TensorLike = 0.99,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Initializer = ZEROS,
        gamma_initializer: Initializer = ONES,
        moving_mean_initializer: Initializer = ZEROS,
        moving_variance_initializer: Initializer = ONES,
        beta_regularizer: Transform = None,
        gamma_regularizer: Transform = None,
        beta_constraint: Transform = None,
        gamma_constraint: Transform = None,
        renorm: bool = False,
        renorm_clipping: object = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: object = None,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        if renorm or virtual_batch_size is not None or adjustment is not None:
            raise NotImplementedError("Batch normalization does not support renorm, virtual_batch_size or adjustment")
        super().__init__(trainable, name, **kwargs)
        self.axis = list(axis) if isinstance(axis, Sequence) else [axis]
        self.momentum, self.epsilon, self.center, self.scale = momentum, epsilon, center, scale
        self.fused = fused is None or fused
        self._recipes = {
            "gamma": scale and (gamma_initializer, gamma_regularizer, True, gamma_constraint),
            "beta": center and (beta_initializer, beta_regularizer, True, beta_constraint),
            "moving_mean": (moving_mean_initializer, None, False, None),
            "moving_variance": (moving_variance_initializer, None, False, None),
        }

    def build(self, input_shape: ShapeLike) -> None:
        sizes = [known_size(input_shape, axis, self.name) for axis in self.axis]
        rank = len(as_shape(input_shape) or ())
        kept = {axis % rank: size for axis, size in zip(self.axis, sizes, strict=True)}
        if len(kept) != len(self.axis):
            raise ValueError(f"{self.name} was given an axis twice: {self.axis}")
        self.axis, self.input_spec = list(kept), InputSpec(ndim=rank, axes=kept)
        self.fused = (
            self.fused and rank in self._fused_ranks and self.axis in ([1], [rank - 1]) and self.dtype != "float64"
        )
        self._spread_shape = [kept.get(axis, 1) for axis in range(rank)]
        shape = sizes if len(sizes) == 1 else self._spread_shape
        dtype = "float32" if self.dtype in ("float16", "bfloat16") else self.dtype
        made = {
            name: self.add_weight(name, shape, dtype, *recipe)
            for name in (*self._order, "moving_mean", "moving_variance")
            if (recipe := self._recipes[name])
        }
        self.gamma, self.beta = made.get("gamma"), made.get("beta")
        self.moving_mean, self.moving_variance = made["moving_mean"], made["moving_variance"]
        self.built = True

    def call(self, inputs: TensorLike, training: TensorLike = False) -> Operand:
        x, normalize = convert(inputs), self._fused if self.fused else self._unfused
        output: Operand
        output, mean, variance = smart_cond(training, lambda: normalize(x, True), lambda: normalize(x, False))
        output.set_shape(x.static_shape)
        if (is_training := smart_constant_value(training)) is False:
            return output
        share = cast(1.0 if is_training else training, mean.dtype)  # of a full update
        rate = cast(1.0 - self.momentum, mean.dtype) * share
        updates = [self._moved_mean(mean, rate, share), moved(self.moving_variance, variance, rate)]
        return self._with_updates(output, updates)

    def _moved_mean(self, mean: Operand, rate: Operand, share: Operand) -> Operand:
        return moved(self.moving_mean, mean, rate)

    def _with_updates(self, output: Operand, updates: list[Operand]) -> Operand:
        if self.trainable:
            self.add_update(updates)
        return output

    def _fused(self, x: Operand, is_training: bool) -> _Normalized:
        channels, epsilon = self.moving_mean.static_shape, max(self.epsilon, _LEAST_FUSED_EPSILON)
        # Some programs list the averages as trainable, and must get neither gradients nor slots for them.
        known = [zeros([0]) if is_training else ops.stop_gradient(v) for v in (self.moving_mean, self.moving_variance)]
        if len(self._spread_shape) == 2:
            return self._like_fused(x, None if is_training else known, epsilon)
        output, mean, variance, *_ = ops.fused_batch_norm_v3(
            x,
            ones(channels) if self.gamma is None else self.gamma,
            zeros(channels) if self.beta is None else self.beta,
            known[0],
            known[1],
            epsilon,
            data_format="NCHW" if self.axis == [1] else "NHWC",
            is_training=is_training,
        )
        if not is_training:
            return output, known[0], known[1]
        return output, ops.stop_gradient(mean), ops.stop_gradient(variance)

    def _like_fused(self, rows: Operand, known: Sequence[Operand] | None, epsilon: float) -> _Normalized:
        """For a matrix, plain arithmetic is done before oneDNN's kernel has woken its threads."""
        precise = cast(rows, dtypes.float32)
        # With `nn.moments`, the second derivative would differ from the kernel's.
        mean = known[0] if known else ops.mean(precise, 0)
        centred = precise - mean
        variance = known[1] if known else ops.mean(ops.square(centred), 0)
        factor = ops.rsqrt(variance + epsilon)
        scaled = centred * (factor if self.gamma is None else factor * self.gamma)
        output = cast(scaled if self.beta is None else scaled + self.beta, rows.dtype)
        if known:
            return output, mean, variance
        count = cast(ops.shape(rows)[0], dtypes.float32)
        return output, ops.stop_gradient(mean), ops.stop_gradient(variance * (count / ops.maximum(count - 1, 1.0)))

    def _unfused(self, x: Operand, is_training: bool) -> _Normalized:
        rank = len(self._spread_shape)
        mean: Operand = self.moving_mean
        variance: Operand = self.moving_variance
        if is_training:
            others = [axis for axis in range(rank) if axis not in self.axis]
            precise = cast(x, dtypes.float32) if x.dtype is not mean.dtype else x
            mean, variance = nn.moments(precise, others, keepdims=len(self.axis) > 1)
        lines_up = len(self.axis) > 1 or self.axis == [rank - 1]
        parts = [
            part if part is None or lines_up else ops.reshape(part, self._spread_shape)
            for part in (mean, variance, self.beta, self.gamma)
        ]
        output = nn.batch_normalization(x, parts[0], parts[1], parts[2], parts[3], self.epsilon)
        return output, ops.stop_gradient(mean), ops.stop_gradient(variance)


def moved(average: Variable, value: Operand, rate: Operand) -> Operand:
    """The average after it has gone the fraction `rate` of the way to `value`."""
    moved: Operand = average.assign_sub((average - value) * rate, name="AssignMovingAvg")
    return moved


def batch_normalization(
    inputs: TensorLike,
    axis: int | Sequence[int] = -1,
    momentum: TensorLike = 0.99,
    epsilon: float = 0.001,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Initializer = ZEROS,
    gamma_initializer: Initializer = ONES,
    moving_mean_initializer: Initializer = ZEROS,
    moving_variance_initializer: Initializer = ONES,
    beta_regularizer: Transform = None,
    gamma_regularizer: Transform = None,
    beta_constraint: Transform = None,
    gamma_constraint: Transform = None,
    training: TensorLike = False,
    trainable: bool = True,
    name: Scope = None,
    reuse: Any = None,
    renorm: bool = False,
    renorm_clipping: object = None,
    renorm_momentum: float = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: object = None,
) -> Operand:
    """Applies a new `BatchNormalization` to `inputs`."""
    options = {key: value for key, value in locals().items() if key not in ("inputs", "training", "reuse")}
    output: Operand = BatchNormalization(**options, _scope=name, _reuse=reuse)(inputs, training=training)
    return output
