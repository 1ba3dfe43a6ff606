"""The functions that take `6 / 2` as a size, which programs written for Python 2 rely on."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import ops
from ...api import creation
from ...core import dtypes
from ...core.dtypes import DTypeLike
from ...core.graph.operation import Output
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike


def whole(sizes: Any) -> Any:
    """`sizes`, with ints in place of the floats that are whole numbers."""
    if isinstance(sizes, np.ndarray) and sizes.dtype.kind == "f":
        sizes = sizes.tolist()
    if isinstance(sizes, (list, tuple)):
        return [whole(size) for size in sizes]
    return int(sizes) if isinstance(sizes, (float, np.floating)) and float(sizes).is_integer() else sizes


def zeros(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> Operand:
    return creation.zeros(whole(shape), dtype, name)


def ones(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> Operand:
    return creation.ones(whole(shape), dtype, name)


def placeholder(dtype: DTypeLike, shape: Any = None, name: str | None = None) -> Output:
    return creation.placeholder(dtype, whole(shape), name)


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Operand:
    return ops.reshape(tensor, whole(shape) if isinstance(shape, np.ndarray) else shape, name)
