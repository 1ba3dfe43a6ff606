"""Calling Python from a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...api import callbacks
from ...core.operands.target import TensorLike


def py_func(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Calls `func` on the values of `inp` as NumPy arrays, each time that the op runs."""
    return callbacks.numpy_function(func, inp, Tout, stateful, name)


def numpy_function(func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None) -> Any:
    return py_func(func, inp, Tout, name=name)
