"""Limits the size of a whole set of gradients."""

from __future__ import annotations

from collections.abc import Iterable

from .. import ops
from ..api.arguments import as_operand
from ..autodiff.sparse import IndexedSlices, total
from ..core import dtypes
from ..core.graph.defaults import name_scope
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import beside, convert, peek_constant
from .hyperparameters import in_dtype


def stored_values(gradient: TensorLike) -> Operand:
    """A dense gradient itself, or just the rows that a sparse one holds."""
    return gradient.values if isinstance(gradient, IndexedSlices) else convert(gradient)


def _listed(t_list: Iterable[TensorLike | None]) -> list[TensorLike | None]:
    if isinstance(t_list, Operand | str | dict):
        raise TypeError(f"t_list is a list of tensors, not {t_list!r:.200}")
    return list(t_list)


def global_norm(t_list: Iterable[TensorLike | None], name: str | None = None) -> Operand:
    """The Euclidean norm of all elements together. None is skipped, and sparse rows count as they are stored."""
    tensors = _listed(t_list)
    with beside(*tensors), name_scope(name or "global_norm"):
        return in_dtype(*_precise_norm(tensors))


def _precise_norm(tensors: list[TensorLike | None]) -> tuple[Operand, dtypes.DType]:
    """The norm in at least float32, as the squares of 16-bit floats overflow early, and the dtype to give it in."""
    values = [stored_values(tensor) for tensor in tensors if tensor is not None] or [convert(0.0)]
    if others := [value for value in values if not value.dtype.is_floating]:
        raise TypeError(f"A global norm is for real floating-point tensors, not {others[0]!r}")
    given = {value.dtype for value in values}
    dtype = dtypes.float64 if dtypes.float64 in given else dtypes.float32
    norm = ops.sqrt(total([ops.l2_loss(in_dtype(value, dtype)) for value in values]) * 2)
    return norm, given.pop() if len(given) == 1 else dtype


def clip_by_global_norm(
    t_list: Iterable[TensorLike | None],
    clip_norm: TensorLike,
    use_norm: TensorLike | None = None,
    name: str | None = None,
) -> tuple[list[Operand | None], Operand]:
    """Scales all tensors alike so that their global norm is at most `clip_norm`. Gives them, and the norm before.

    None stays None and sparse gradients stay sparse. If the norm is not finite, all results are NaN.
    """
    tensors = _listed(t_list)
    if (known := peek_constant(clip_norm)) is not None and (known < 0).any():
        raise ValueError(f"clip_norm cannot be negative, but is {known}")
    with beside(*tensors, clip_norm, use_norm), name_scope(name or "clip_by_global_norm"):
        norm, dtype = _precise_norm(tensors) if use_norm is None else (given := convert(use_norm), given.dtype)
        limit = in_dtype(clip_norm, norm.dtype) if isinstance(clip_norm, Operand) else clip_norm
        if isinstance(limit, Operand) and limit.static_shape is None:
            limit = ops.ensure_shape(limit, [])
        scale = ops.select_v2(norm > limit, ops.minimum(norm, limit) / norm, 1) + (norm - norm)

        def scaled(values: Operand) -> Operand:
            return values * in_dtype(scale, values.dtype)

        clipped = [None if tensor is None else as_operand(tensor).with_values(scaled) for tensor in tensors]
        return clipped, in_dtype(norm, dtype)
