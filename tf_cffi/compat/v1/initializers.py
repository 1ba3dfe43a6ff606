"""`tf.initializers`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ... import ops
from ...api import initializers as base
from ...api import variables as collected
from ...api.creation import eye
from ...api.random.distributions import random_normal as draw_normal
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.operands.operand import Operand

constant = base.constant_initializer
glorot_normal = base.glorot_normal_initializer
glorot_uniform = base.glorot_uniform_initializer
ones = base.ones_initializer
random_normal = base.random_normal_initializer
random_uniform = base.random_uniform_initializer
truncated_normal = base.truncated_normal_initializer
variance_scaling = base.variance_scaling_initializer
zeros = base.zeros_initializer

global_variables = collected.global_variables_initializer
local_variables = collected.local_variables_initializer
tables_initializer = collected.tables_initializer
variables = collected.variables_initializer


def he_normal(seed: int | None = None) -> base.Initializer:
    return variance_scaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> base.Initializer:
    return variance_scaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> base.Initializer:
    return variance_scaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> base.Initializer:
    return variance_scaling(1.0, "fan_in", "uniform", seed)


class uniform_unit_scaling(base.variance_scaling_initializer):
    """Draws uniformly, so that a product with the weights scales its input by about `factor`."""

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__(1.0, "fan_in", "uniform", seed, dtype)
        self.factor = factor

    def __call__(self, shape: Sequence[int], dtype: DTypeLike | None = None, partition_info: Any = None) -> Operand:
        whole = shape if partition_info is None else partition_info.full_shape
        limit = self.factor * math.sqrt(3 / max(1, math.prod(map(int, whole[:-1]))))
        return random_uniform(-limit, limit, self.seed, self.dtype)(shape, dtype)


@dataclass(eq=False)
class orthogonal(base.Initializer):
    """A random matrix with orthonormal rows or columns, times `gain`. All axes but the last count as its rows."""

    gain: float = 1.0
    seed: int | None = None
    dtype: DTypeLike = dtypes.float32

    def _make(self, shape: Sequence[int], dtype: DTypeLike) -> Operand:
        sizes = [int(size) for size in shape]
        if len(sizes) < 2:
            raise ValueError(f"An orthogonal initializer needs a shape with at least two axes, not {sizes}")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        q, r = ops.qr(draw_normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed))
        q *= ops.sign(ops.diag_part(r))  # or else some directions would be likelier than others
        return self.gain * ops.reshape(ops.transpose(q, [1, 0]) if rows < columns else q, sizes)


@dataclass(eq=False)
class identity(base.Initializer):
    gain: float = 1.0
    dtype: DTypeLike = dtypes.float32

    def _make(self, shape: Sequence[int], dtype: DTypeLike) -> Operand:
        if len(shape) != 2:
            raise ValueError(f"An identity initializer needs the shape of a matrix, not {shape}")
        return self.gain * eye(int(shape[0]), int(shape[1]), dtype=dtype)


orthogonal_initializer = orthogonal
uniform_unit_scaling_initializer = uniform_unit_scaling
