"""Learning rates that fall as training goes on."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

from .. import ops
from ..core import dtypes
from ..core.defaults import name_scope
from ..core.operand import Operand, TensorLike
from ..dispatch import beside, constant_value, convert
from .settings import in_dtype


@contextlib.contextmanager
def _schedule(
    name: str, learning_rate: TensorLike, global_step: TensorLike, decay_steps: TensorLike
) -> Iterator[tuple[Operand, Operand]]:
    """A block for the schedule's ops, with the initial rate and the step as a multiple of `decay_steps`."""
    if global_step is None:
        raise ValueError(f"{name} needs a global_step, such as tf.train.get_or_create_global_step()")
    if (known := constant_value(decay_steps)) is not None and (known <= 0).any():
        raise ValueError(f"decay_steps has to be positive, not {known}")
    with beside(global_step, learning_rate, decay_steps), name_scope(name):
        rate = convert(learning_rate)
        if not rate.dtype.is_floating:
            rate = in_dtype(rate, dtypes.float32)
        yield rate, in_dtype(global_step, rate.dtype) / in_dtype(decay_steps, rate.dtype)


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Operand:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. With `staircase`, the exponent is rounded down."""
    with _schedule(name or "ExponentialDecay", learning_rate, global_step, decay_steps) as (rate, progress):
        return rate * ops.pow(in_dtype(decay_rate, rate.dtype), ops.floor(progress) if staircase else progress)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Operand:
    """Falls along half a cosine wave to `alpha * learning_rate`, which it keeps from `decay_steps` on."""
    with _schedule(name or "CosineDecay", learning_rate, global_step, decay_steps) as (rate, progress):
        remaining = (ops.cos(ops.minimum(progress, 1) * math.pi) + 1) * 0.5
        floor = in_dtype(alpha, rate.dtype)
        return rate * ((1 - floor) * remaining + floor)
