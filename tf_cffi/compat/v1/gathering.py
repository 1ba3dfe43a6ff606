"""Picking and replacing elements."""

from __future__ import annotations

from ...api import scattering, selection
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert

tensor_scatter_update = scattering.tensor_scatter_nd_update


def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Operand:
    """`gather`, where all axes of `indices` but the last are batch axes."""
    indices = convert(indices, near=[params])
    if indices.static_shape is None:
        raise ValueError("batch_gather needs indices of a known rank: use set_shape")
    batch_dims = len(indices.static_shape) - 1
    return selection.gather(params, indices, name=name, axis=batch_dims, batch_dims=batch_dims)
