"""`tf.quantization`: rounding to a few bits while training."""

from __future__ import annotations

from typing import Any

from ... import ops
from ...core.dtypes import DTypeLike
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike

fake_quant_with_min_max_args = ops.fake_quant_with_min_max_args
fake_quant_with_min_max_args_gradient = ops.fake_quant_with_min_max_args_gradient
fake_quant_with_min_max_vars = ops.fake_quant_with_min_max_vars
fake_quant_with_min_max_vars_gradient = ops.fake_quant_with_min_max_vars_gradient
fake_quant_with_min_max_vars_per_channel = ops.fake_quant_with_min_max_vars_per_channel
fake_quant_with_min_max_vars_per_channel_gradient = ops.fake_quant_with_min_max_vars_per_channel_gradient


def quantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
) -> Any:
    return ops.quantize_v2(input, min_range, max_range, T, mode, round_mode, name=name)


def dequantize(
    input: TensorLike, min_range: TensorLike, max_range: TensorLike, mode: str = "MIN_COMBINED", name: str | None = None
) -> Operand:
    return ops.dequantize(input, min_range, max_range, mode, name=name)
