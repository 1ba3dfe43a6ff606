"""Applies elementwise functions to sparse and ragged arrays as to dense ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from .ragged_tensor import RaggedTensor
from .sparse_tensor import SparseTensor


def on_values(x: TensorLike, function: Callable[..., Operand], *arguments: Any) -> Operand:
    """`function(x, *arguments)`. A sparse or ragged `x` keeps its structure, and only its values change."""
    if isinstance(x, (RaggedTensor, SparseTensor)):
        return x.with_values(on_values(x.values, function, *arguments))
    return function(x, *arguments)
