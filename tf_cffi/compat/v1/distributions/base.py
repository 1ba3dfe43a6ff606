"""What all distributions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from .... import ops
from ....api.assertions import checked
from ....api.math import reduce_all
from ....core import dtypes
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....core.tensor_shape import TensorShape, public_shape
from ....dispatch import beside, convert, peek_constant

FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED = "FULLY_REPARAMETERIZED", "NOT_REPARAMETERIZED"
_Rule = TypeVar("_Rule", bound=Callable[..., Operand])
_divergences: dict[tuple[type, type], Callable[..., Operand]] = {}


class Distribution:
    """A batch of distributions of scalars. A subclass has `_log_prob`, `_mean` and so on behind the public methods."""

    reparameterization_type: ClassVar[str] = FULLY_REPARAMETERIZED

    def __init__(
        self, dtype: dtypes.DType, like: Operand, validate_args: bool, allow_nan_stats: bool, name: str
    ) -> None:
        """`like` has the shape of one sample."""
        self.dtype, self._like, self.name = dtype, like, name
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats

    @property
    def batch_shape(self) -> TensorShape:
        return self._like.shape

    @property
    def event_shape(self) -> TensorShape:
        return public_shape(())

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Operand:
        return ops.shape(self._like, name=name)

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Operand:
        return convert([], dtypes.int32, near=[self._like], name=name)

    def _compute(self, method: str, name: str, *values: TensorLike) -> Operand:
        formula = getattr(self, f"_{method}", None)
        if formula is None:
            raise NotImplementedError(f"{type(self).__name__} has no {method}")
        with beside(self._like, *values), name_scope(self.name), name_scope(name):
            result: Operand = formula(*map(self._as_value, values))
        return result

    def _as_value(self, value: TensorLike) -> Operand:
        return convert(value, self.dtype)

    def _sample_n(self, shape: Operand, seed: int | None) -> Operand:
        """Samples in this shape, which is that of one sample after an axis that counts them."""
        raise NotImplementedError(f"{type(self).__name__} cannot sample")

    def sample(self, sample_shape: TensorLike = (), seed: int | None = None, name: str = "sample") -> Operand:
        """Its shape is `sample_shape`, then the batch shape."""
        with beside(self._like), name_scope(self.name), name_scope(name):
            counts, one = ops.reshape(convert(sample_shape, dtypes.int32), [-1]), ops.shape(self._like)
            flat = self._sample_n(ops.concat_v2([ops.prod(counts, 0, True), one], 0), seed)
            samples = ops.reshape(flat, ops.concat_v2([counts, one], 0))
        known, (rank,) = peek_constant(sample_shape), counts.static_shape or (None,)
        if rank is not None and self._like.static_shape is not None:
            leading = [None] * rank if known is None else [int(count) for count in known.flat]
            samples.set_shape((*leading, *self._like.static_shape))
        return samples

    def log_prob(self, value: TensorLike, name: str = "log_prob") -> Operand:
        return self._compute("log_prob", name, value)

    def prob(self, value: TensorLike, name: str = "prob") -> Operand:
        return ops.exp(self.log_prob(value, name))

    def cdf(self, value: TensorLike, name: str = "cdf") -> Operand:
        return self._compute("cdf", name, value)

    def log_cdf(self, value: TensorLike, name: str = "log_cdf") -> Operand:
        return ops.log(self.cdf(value, name))

    def survival_function(self, value: TensorLike, name: str = "survival_function") -> Operand:
        return 1 - self.cdf(value, name)

    def log_survival_function(self, value: TensorLike, name: str = "log_survival_function") -> Operand:
        return ops.log(self.survival_function(value, name))

    def quantile(self, value: TensorLike, name: str = "quantile") -> Operand:
        return self._compute("quantile", name, value)

    def entropy(self, name: str = "entropy") -> Operand:
        return self._compute("entropy", name)

    def mean(self, name: str = "mean") -> Operand:
        return self._compute("mean", name)

    def mode(self, name: str = "mode") -> Operand:
        return self._compute("mode", name)

    def variance(self, name: str = "variance") -> Operand:
        return self._compute("variance", name)

    def stddev(self, name: str = "stddev") -> Operand:
        return self._compute("stddev", name) if hasattr(self, "_stddev") else ops.sqrt(self.variance(name))

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Operand:
        return kl_divergence(self, other, self.allow_nan_stats, name)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Operand:
        return ops.add_v2(self.entropy(), self.kl_divergence(other), name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} batch_shape={self.batch_shape} event_shape={self.event_shape}>"


def validated(value: Operand, is_wanted: bool, holds: Callable[[Operand], Operand], demand: str) -> Operand:
    return checked(value, reduce_all(holds(value)), demand) if is_wanted else value


def broadcast_zeros(first: Operand, second: Operand) -> Operand:
    """Zeros in the shape that both broadcast to. No gradient passes through them."""
    return ops.zeros_like(first) + ops.zeros_like(second)


class RegisterKL:
    """Decorates the function `(a, b, name=None)` that gives the divergence for these two classes."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._classes = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: _Rule) -> _Rule:
        _divergences[self._classes] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Operand:
    """KL(a || b) for each pair in the batch."""
    first, second = type(distribution_a), type(distribution_b)
    rules = [_divergences[a, b] for a in first.__mro__ for b in second.__mro__ if (a, b) in _divergences]
    if not rules:
        raise NotImplementedError(f"No KL divergence is registered for {first.__name__} and {second.__name__}")
    with name_scope("KullbackLeibler"):
        divergence = rules[0](distribution_a, distribution_b, name=name)
        return validated(divergence, not allow_nan_stats, lambda x: ~ops.is_nan(x), "The KL divergence is NaN")
