"""Distributions of classes, given by either logits or probabilities."""

from __future__ import annotations

from .... import ops
from ....api import nn, random
from ....api.casting import cast
from ....api.math import reduce_sum
from ....core import dtypes, shapes
from ....core.dtypes import DTypeLike
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert
from .base import NOT_REPARAMETERIZED, Distribution, RegisterKL, broadcast_zeros, validated


def _given(logits: TensorLike, probs: TensorLike, validate_args: bool) -> Operand:
    if (logits is None) == (probs is None):
        raise ValueError("Must pass probs or logits, but not both")
    if probs is None:
        return convert(logits)
    return validated(convert(probs), validate_args, lambda p: (p >= 0) & (p <= 1), "probs must be from 0 to 1")


class _Discrete(Distribution):
    reparameterization_type = NOT_REPARAMETERIZED

    def _as_value(self, value: TensorLike) -> Operand:
        return convert(value)


class Bernoulli(_Discrete):
    """1 with the probability `probs`, and 0 otherwise."""

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: DTypeLike = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        with name_scope(name, values=[logits, probs]) as scope:
            given = _given(logits, probs, validate_args)
            self.logits = given if probs is None else ops.log(given) - ops.log1p(-given)
            self.probs = ops.sigmoid(given) if probs is None else given
        super().__init__(dtypes.as_dtype(dtype), given, validate_args, allow_nan_stats, scope)

    def _sample_n(self, shape: Operand, seed: int | None) -> Operand:
        return cast(random.uniform(shape, dtype=self.probs.dtype, seed=seed) < self.probs, self.dtype)

    def _log_prob(self, event: Operand) -> Operand:
        event, logits = cast(event, self.logits.dtype), self.logits
        event = validated(event, self.validate_args, lambda x: ops.equal(x * x, x), "An event must be 0 or 1")
        if not shapes.is_known(logits.static_shape) or event.static_shape != logits.static_shape:
            zeros = broadcast_zeros(event, logits)
            event, logits = event + zeros, logits + zeros
        return -nn.sigmoid_cross_entropy_with_logits(labels=event, logits=logits)

    def _entropy(self) -> Operand:
        return self.logits * ops.sigmoid(-self.logits) + ops.softplus(-self.logits)

    def _mean(self) -> Operand:
        return ops.identity(self.probs)

    def _variance(self) -> Operand:
        return self.probs * (1 - self.probs)

    def _mode(self) -> Operand:
        return cast(self.probs > 0.5, self.dtype)


@RegisterKL(Bernoulli, Bernoulli)
def _between_coins(a: Bernoulli, b: Bernoulli, name: str | None = None) -> Operand:
    def side(own: Operand, other: Operand) -> Operand:
        return ops.sigmoid(own) * (ops.softplus(-other) - ops.softplus(-own))

    return ops.add_v2(side(a.logits, b.logits), side(-a.logits, -b.logits), name)


class Categorical(_Discrete):
    """The numbers of the classes along the last axis."""

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: DTypeLike = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        with name_scope(name, values=[logits, probs]) as scope:
            given = _given(logits, probs, validate_args)
            if given.static_shape == ():
                raise ValueError("Categorical needs an axis of classes, not a scalar")
            sums_to_one = validate_args and probs is not None
            given = validated(given, sums_to_one, lambda p: abs(reduce_sum(p, -1) - 1) < 1e-5, "probs must sum to 1")
            self.logits = given if probs is None else ops.log(given)
            self.probs = nn.softmax(given) if probs is None else given
            self.event_size = ops.shape(given)[-1]
            like = ops.zeros_like(given[..., 0])
        super().__init__(dtypes.as_dtype(dtype), like, validate_args, allow_nan_stats, scope)

    def _sample_n(self, shape: Operand, seed: int | None) -> Operand:
        draws = random.categorical(ops.reshape(self.logits, [-1, self.event_size]), shape[0], seed=seed)
        return cast(ops.transpose(draws, [1, 0]), self.dtype)

    def _log_prob(self, event: Operand) -> Operand:
        event, logits = cast(event, dtypes.int32), self.logits
        if not shapes.is_known(event.static_shape) or event.static_shape != self._like.static_shape:
            zeros = broadcast_zeros(cast(event, logits.dtype), self._like)
            event, logits = event + cast(zeros, dtypes.int32), logits + ops.expand_dims(zeros, -1)
        return -nn.sparse_softmax_cross_entropy_with_logits(labels=event, logits=logits)

    def _cdf(self, event: Operand) -> Operand:
        """As in TensorFlow 1, the event's own class is left out."""
        is_below = ops.range(0, self.event_size, 1) < ops.expand_dims(cast(event, dtypes.int32), -1)
        return reduce_sum(self.probs * cast(is_below, self.probs.dtype), -1)

    def _entropy(self) -> Operand:
        return -reduce_sum(nn.log_softmax(self.logits) * self.probs, -1)

    def _mode(self) -> Operand:
        return cast(ops.arg_max(self.logits, -1), self.dtype)


@RegisterKL(Categorical, Categorical)
def _between_categoricals(a: Categorical, b: Categorical, name: str | None = None) -> Operand:
    return reduce_sum(nn.softmax(a.logits) * (nn.log_softmax(a.logits) - nn.log_softmax(b.logits)), -1, name=name)
