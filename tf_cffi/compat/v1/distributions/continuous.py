"""Distributions of real numbers. Gradients pass through their samples."""

from __future__ import annotations

import math

from .... import ops
from ....api import random
from ....api.math import ndtri
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert_all
from .base import Distribution, RegisterKL, broadcast_zeros, validated

_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


def _parameters(**given: TensorLike) -> list[Operand]:
    if missing := [name for name, value in given.items() if value is None]:
        raise ValueError(f"The distribution needs {' and '.join(missing)}")
    values = convert_all(*given.values())
    if not values[0].dtype.is_floating:
        raise TypeError(f"{' and '.join(given)} must be floats, not {values[0].dtype.name}")
    return values


def _positive(value: Operand, is_checked: bool, name: str) -> Operand:
    return validated(value, is_checked, lambda x: x > 0, f"{name} must be positive")


class Normal(Distribution):
    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        with name_scope(name, values=[loc, scale]) as scope:
            self.loc, scale = _parameters(loc=loc, scale=scale)
            self.scale = _positive(scale, validate_args, "scale")
            super().__init__(scale.dtype, broadcast_zeros(self.loc, scale), validate_args, allow_nan_stats, scope)

    def _standardized(self, x: Operand) -> Operand:
        return (x - self.loc) / self.scale

    def _sample_n(self, shape: Operand, seed: int | None) -> Operand:
        return random.normal(shape, dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: Operand) -> Operand:
        return -0.5 * ops.square(self._standardized(x)) - (_HALF_LOG_TWO_PI + ops.log(self.scale))

    def _cdf(self, x: Operand) -> Operand:
        return _standard_cdf(self._standardized(x))

    def _log_cdf(self, x: Operand) -> Operand:
        return _standard_log_cdf(self._standardized(x))

    def log_cdf(self, value: TensorLike, name: str = "log_cdf") -> Operand:
        return self._compute("log_cdf", name, value)

    def survival_function(self, value: TensorLike, name: str = "survival_function") -> Operand:
        return self.cdf(2 * self.loc - value, name)

    def log_survival_function(self, value: TensorLike, name: str = "log_survival_function") -> Operand:
        return self.log_cdf(2 * self.loc - value, name)

    def _quantile(self, p: Operand) -> Operand:
        return ndtri(p) * self.scale + self.loc

    def _entropy(self) -> Operand:
        return 0.5 + _HALF_LOG_TWO_PI + ops.log(self._stddev())

    def _mean(self) -> Operand:
        return self.loc + self._like

    _mode = _mean

    def _stddev(self) -> Operand:
        return self.scale + self._like

    def _variance(self) -> Operand:
        return ops.square(self._stddev())


def _standard_cdf(z: Operand) -> Operand:
    return 0.5 * ops.erfc(z * -math.sqrt(0.5))


def _standard_log_cdf(z: Operand) -> Operand:
    """Far to the left the cdf underflows, so an asymptotic series takes over. Each branch gets safe values."""
    edge = -10.0 if z.dtype.size < 8 else -20.0
    far = ops.minimum(z, edge)
    inverse = 1 / ops.square(far)
    series = ops.log1p(inverse * (inverse * (3 - 15 * inverse) - 1))
    tail = series - 0.5 * ops.square(far) - ops.log(-far) - _HALF_LOG_TWO_PI
    left, right = ops.log(_standard_cdf(ops.maximum(z, edge))), ops.log1p(-_standard_cdf(-ops.maximum(z, 0)))
    return ops.select_v2(z > 0, right, ops.select_v2(z > edge, left, tail))


@RegisterKL(Normal, Normal)
def _between_normals(a: Normal, b: Normal, name: str | None = None) -> Operand:
    ratio = ops.square(a.scale / b.scale)
    return ops.mul(ops.square((a.loc - b.loc) / b.scale) + ratio - 1 - ops.log(ratio), 0.5, name)


class Uniform(Distribution):
    """From `low` up to, but without, `high`."""

    def __init__(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        with name_scope(name, values=[low, high]) as scope:
            self.low, high = _parameters(low=low, high=high)
            self.high = validated(high, validate_args, lambda x: x > self.low, "low must be below high")
            super().__init__(high.dtype, broadcast_zeros(self.low, high), validate_args, allow_nan_stats, scope)

    def range(self, name: str = "range") -> Operand:
        return ops.sub(self.high, self.low, name)

    def _sample_n(self, shape: Operand, seed: int | None) -> Operand:
        return self.low + self.range() * random.uniform(shape, dtype=self.dtype, seed=seed)

    def _prob(self, x: Operand) -> Operand:
        is_inside = (x >= self.low) & (x < self.high)
        return ops.select_v2(ops.is_nan(x), x, ops.cast(is_inside, self.dtype) / self.range())

    def prob(self, value: TensorLike, name: str = "prob") -> Operand:
        return self._compute("prob", name, value)

    def _log_prob(self, x: Operand) -> Operand:
        return ops.log(self._prob(x))

    def _cdf(self, x: Operand) -> Operand:
        return ops.minimum(ops.maximum((x - self.low) / self.range(), 0), 1)

    def _entropy(self) -> Operand:
        return ops.log(self.range())

    def _mean(self) -> Operand:
        return (self.low + self.high) / 2

    def _variance(self) -> Operand:
        return ops.square(self.range()) / 12


class Beta(Distribution):
    """Between 0 and 1. `concentration1` draws it towards 1, and `concentration0` towards 0."""

    def __init__(
        self,
        concentration1: TensorLike = None,
        concentration0: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        with name_scope(name, values=[concentration1, concentration0]) as scope:
            a, b = _parameters(concentration1=concentration1, concentration0=concentration0)
            self.concentration1 = _positive(a, validate_args, "concentration1")
            self.concentration0 = _positive(b, validate_args, "concentration0")
            self.total_concentration = self.concentration1 + self.concentration0
            super().__init__(a.dtype, broadcast_zeros(a, b), validate_args, allow_nan_stats, scope)

    def _sample_n(self, shape: Operand, seed: int | None) -> Operand:
        both = ops.pack([self.concentration1 + self._like, self.concentration0 + self._like])
        for_one, for_zero = ops.unpack(random.gamma(shape[:1], both, dtype=self.dtype, seed=seed), 2, 1)
        return for_one / (for_one + for_zero)

    def log_normalizer(self) -> Operand:
        return ops.lgamma(self.concentration1) + ops.lgamma(self.concentration0) - ops.lgamma(self.total_concentration)

    def expected_log_density(self, other: Beta) -> Operand:
        """The mean of the other's `log_prob` over this one's samples."""
        total = ops.digamma(self.total_concentration)
        of_ones = (other.concentration1 - 1) * (ops.digamma(self.concentration1) - total)
        of_zeros = (other.concentration0 - 1) * (ops.digamma(self.concentration0) - total)
        return of_ones + of_zeros - other.log_normalizer()

    def _log_prob(self, x: Operand) -> Operand:
        x = validated(x, self.validate_args, lambda x: (x > 0) & (x < 1), "A sample must be between 0 and 1")
        return ops.xlogy(self.concentration1 - 1, x) + ops.xlog1py(self.concentration0 - 1, -x) - self.log_normalizer()

    def _cdf(self, x: Operand) -> Operand:
        spread = broadcast_zeros(self._like, x)
        return ops.betainc(self.concentration1 + spread, self.concentration0 + spread, x + spread)

    def _entropy(self) -> Operand:
        return -self.expected_log_density(self)

    def _mean(self) -> Operand:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Operand:
        return self._mean() * (1 - self._mean()) / (1 + self.total_concentration)

    def _mode(self) -> Operand:
        exists = (self.concentration1 > 1) & (self.concentration0 > 1)
        mode = ops.select_v2(exists, (self.concentration1 - 1) / (self.total_concentration - 2), math.nan)
        return validated(mode, not self.allow_nan_stats, lambda _: exists, "A mode needs concentrations above 1")


@RegisterKL(Beta, Beta)
def _between_betas(a: Beta, b: Beta, name: str | None = None) -> Operand:
    return ops.sub(a.expected_log_density(a), a.expected_log_density(b), name)
