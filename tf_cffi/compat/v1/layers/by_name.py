"""Initializers and activations, which layers also take as strings."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .... import ops
from ....api import initializers as init
from ....api import nn

T = TypeVar("T")

_INITIALIZERS: Mapping[str, Callable[[], init.Initializer]] = {
    "zeros": init.zeros_initializer,
    "ones": init.ones_initializer,
    "glorot_uniform": init.glorot_uniform_initializer,
    "glorot_normal": init.glorot_normal_initializer,
    "he_normal": functools.partial(init.variance_scaling_initializer, 2.0),
    "he_uniform": functools.partial(init.variance_scaling_initializer, 2.0, distribution="uniform"),
    "lecun_normal": init.variance_scaling_initializer,
    "lecun_uniform": functools.partial(init.variance_scaling_initializer, distribution="uniform"),
    "random_normal": functools.partial(init.random_normal_initializer, stddev=0.05),
    "random_uniform": functools.partial(init.random_uniform_initializer, -0.05, 0.05),
    "truncated_normal": functools.partial(init.truncated_normal_initializer, stddev=0.05),
}
_ACTIVATIONS = ("elu", "relu", "selu", "sigmoid", "softmax", "softplus", "softsign", "tanh")


def initializer_for(given: T) -> T | init.Initializer:
    if not isinstance(given, str):
        return given
    if given not in _INITIALIZERS:
        raise ValueError(f"Unknown initializer {given!r}: pass an initializer, or one of {', '.join(_INITIALIZERS)}")
    return _INITIALIZERS[given]()


def activation_for(given: str | Callable[[Any], Any] | None) -> Callable[[Any], Any] | None:
    if given is None or callable(given):
        return given
    named = {"linear": None, "exponential": ops.exp}
    if given not in (*named, *_ACTIVATIONS):
        raise ValueError(f"Unknown activation {given!r}: pass a function, or one of {', '.join(_ACTIVATIONS)}")
    return named[given] if given in named else getattr(nn, given)
