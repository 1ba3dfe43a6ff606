"""Reverse-mode differentiation. The rules are written on `ops`, so they serve graphs and eager execution alike."""

from . import rules as _rules  # noqa: F401 (importing them registers them)
from .registry import NoGradientError, Step, differentiable_ops, register
from .sparse import IndexedSlices

__all__ = ["IndexedSlices", "NoGradientError", "Step", "differentiable_ops", "register"]
