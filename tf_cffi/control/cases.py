"""`case`: the first of several branches whose predicate holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..api.assertions import checked
from ..core import dtypes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER
from ..dispatch import convert, target_of
from ..errors import InvalidArgumentError
from .branches import branch, scalar, unless_strict

_Branch = Callable[[], Any]
Pairs = Sequence[tuple[TensorLike, _Branch]] | Mapping[Operand, _Branch]
_NONE_HOLDS = "No predicate of case holds, and there is no default:"
_SEVERAL_HOLD = "At most one predicate of an exclusive case may hold:"


def case(
    pred_fn_pairs: Pairs,
    default: _Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """The result of the first function whose predicate holds, or else of `default`.

    It is an error if none holds and there is no default, or if several hold and `exclusive` is set. Without a
    default, the last pair takes its place and may hold as well. Unless `strict` is set,
    a list of one result is unpacked.
    """
    index, functions = chosen_branch(pred_fn_pairs, default, exclusive)
    with index.target.as_default():
        return unless_strict(branch(index, functions, name or "case"), strict)


def chosen_branch(pred_fn_pairs: Pairs, default: _Branch | None, exclusive: bool) -> tuple[Operand, list[Any]]:
    """The position of the function to run, and all the functions."""
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"case takes pairs of a predicate and a function, not {pred_fn_pairs!r:.300}")
    functions = [function for _, function in pairs] + [default] * (default is not None)
    if not functions:
        raise ValueError("case needs at least one pair, or a default")
    target = target_of([predicate for predicate, _ in pairs])
    with target.as_default():
        predicates = [_predicate(predicate) for predicate, _ in pairs]
        first = _first_now if target is EAGER or not pairs else _first_in_run
        return first(predicates, default is not None, exclusive), functions


def _predicate(value: TensorLike) -> Operand:
    predicate = convert(value)
    if not predicate.dtype.is_bool:
        raise TypeError(f"case needs boolean predicates, not {predicate!r}")
    return scalar(predicate, "A predicate of case")


def _first_now(predicates: Sequence[Operand], has_default: bool, exclusive: bool) -> Operand:
    holds = [bool(predicate) for predicate in predicates]
    if exclusive and sum(holds if has_default else holds[:-1]) > 1:
        raise InvalidArgumentError(f"{_SEVERAL_HOLD} {holds}")
    if not (has_default or any(holds)):
        raise InvalidArgumentError(f"{_NONE_HOLDS} {holds}")
    return convert([*holds, True].index(True))


def _first_in_run(predicates: Sequence[Operand], has_default: bool, exclusive: bool) -> Operand:
    holds, count = ops.pack(predicates), len(predicates)
    index = ops.min(ops.select_v2(holds, np.arange(count, dtype=np.int32), np.int32(count)), 0)
    if exclusive:
        rivals = holds if has_default else holds[:-1]
        index = checked(index, ops.sum(ops.cast(rivals, dtypes.int32), 0) <= 1, _SEVERAL_HOLD, holds)
    return index if has_default else checked(index, index < count, _NONE_HOLDS, holds)
