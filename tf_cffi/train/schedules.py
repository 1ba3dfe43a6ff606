"""Learning rates that fall as training goes on."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from .. import ops
from ..core import dtypes
from ..core.graph.defaults import name_scope
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER
from ..dispatch import beside, convert, peek_constant, target_of
from ..variables import Variable
from .hyperparameters import in_dtype

Rate = Operand | Callable[[], Operand]


def _schedule(
    name: str,
    formula: Callable[[Operand, Operand], Operand],
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
) -> Rate:
    """`formula` of the initial rate and of the step as a multiple of `decay_steps`."""
    if (known := peek_constant(decay_steps)) is not None and (known <= 0).any():
        raise ValueError(f"decay_steps has to be positive, not {known}")

    def current() -> Operand:
        with beside(global_step, learning_rate, decay_steps), name_scope(name) as scope:
            rate = convert(learning_rate)
            if not rate.dtype.is_floating:
                rate = in_dtype(rate, dtypes.float32)
            progress = in_dtype(global_step, rate.dtype) / in_dtype(decay_steps, rate.dtype)
            return ops.identity(formula(rate, progress), name=scope)

    return _following(name, global_step, current)


def _following(name: str, global_step: TensorLike, current: Callable[[], Operand]) -> Rate:
    """For an eager variable as the step a schedule is a function, since a value would never change."""
    if global_step is None:
        raise ValueError(f"{name} needs a global_step, such as tf.train.get_or_create_global_step()")
    return current if isinstance(global_step, Variable) and target_of([global_step]) is EAGER else current()


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Rate:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. With `staircase`, the exponent is rounded down."""

    def formula(rate: Operand, progress: Operand) -> Operand:
        return rate * ops.pow(in_dtype(decay_rate, rate.dtype), ops.floor(progress) if staircase else progress)

    return _schedule(name or "ExponentialDecay", formula, learning_rate, global_step, decay_steps)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Rate:
    """Falls along half a cosine wave to `alpha * learning_rate`, which it keeps from `decay_steps` on."""

    def formula(rate: Operand, progress: Operand) -> Operand:
        remaining = _half_wave(ops.minimum(progress, 1))
        floor = in_dtype(alpha, rate.dtype)
        return rate * ((1 - floor) * remaining + floor)

    return _schedule(name or "CosineDecay", formula, learning_rate, global_step, decay_steps)


def _half_wave(progress: Operand) -> Operand:
    return (ops.cos(progress * math.pi) + 1) * 0.5


def cosine_decay_restarts(
    learning_rate: TensorLike,
    global_step: TensorLike,
    first_decay_steps: TensorLike,
    t_mul: TensorLike = 2.0,
    m_mul: TensorLike = 1.0,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Rate:
    """One cosine decay after another. Each lasts `t_mul` times as long as the last and starts `m_mul` times as high."""

    def formula(rate: Operand, progress: Operand) -> Operand:
        growth, height, floor = (in_dtype(value, rate.dtype) for value in (t_mul, m_mul, alpha))
        # The periods' lengths form a geometric series, whose formula fails if they are equal.
        is_even = ops.equal(growth, 1)
        period = ops.floor(ops.select(is_even, progress, ops.log(1 - progress * (1 - growth)) / ops.log(growth)))
        start = ops.select(is_even, period, (1 - growth**period) / (1 - growth))
        remaining = height**period * _half_wave((progress - start) / growth**period)
        return rate * ((1 - floor) * remaining + floor)

    return _schedule(name or "SGDRDecay", formula, learning_rate, global_step, first_decay_steps)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Rate:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`. `staircase` rounds the quotient down."""

    def formula(rate: Operand, progress: Operand) -> Operand:
        return rate * ops.exp(-in_dtype(decay_rate, rate.dtype) * (ops.floor(progress) if staircase else progress))

    return _schedule(name or "ExponentialDecay", formula, learning_rate, global_step, decay_steps)


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Rate:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`. `staircase` rounds the quotient down."""

    def formula(rate: Operand, progress: Operand) -> Operand:
        return rate / (1 + in_dtype(decay_rate, rate.dtype) * (ops.floor(progress) if staircase else progress))

    return _schedule(name or "InverseTimeDecay", formula, learning_rate, global_step, decay_steps)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Rate:
    """Falls as `(1 - global_step / decay_steps) ** power` to `end_learning_rate`, and stays there.

    With `cycle`, it aims for the next multiple of `decay_steps` whenever it has passed one.
    """

    def formula(rate: Operand, progress: Operand) -> Operand:
        done = progress / ops.maximum(ops.ceil(progress), 1) if cycle else ops.minimum(progress, 1)
        end = in_dtype(end_learning_rate, rate.dtype)
        return (rate - end) * ops.pow(1 - done, in_dtype(power, rate.dtype)) + end

    return _schedule(name or "PolynomialDecay", formula, learning_rate, global_step, decay_steps)


def piecewise_constant(
    x: TensorLike, boundaries: Sequence[TensorLike], values: Sequence[TensorLike], name: str | None = None
) -> Rate:
    """`values[0]` while `x <= boundaries[0]`, then `values[1]` while `x <= boundaries[1]`, and so on."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, not {len(values)}")
    name = name or "PiecewiseConstant"

    def current() -> Operand:
        with beside(x, *boundaries, *values), name_scope(name) as scope:
            step = in_dtype(x, dtypes.float64)
            limits = [in_dtype(b, step.dtype) if isinstance(b, Operand) else float(b) for b in boundaries]
            passed = ops.sum(ops.cast(step > convert(limits, step.dtype), dtypes.int32), 0)
            return ops.gather_v2(convert(list(values)), passed, 0, name=scope)

    return _following(name, x, current)
