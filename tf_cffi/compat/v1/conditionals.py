"""TensorFlow 1's `cond` and `case`, in which a side effect happens only if something waits for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...api.arguments import either
from ...control import branches, cases
from ...core import nest
from ...core.graph.operation import Operation
from ...core.operands.target import TensorLike
from ...dispatch import graph_of


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """The result of one of the functions. For an operation that they return, it has the predicate's value."""
    functions = [
        _giving_tensors(either("true_fn", true_fn, "fn1", fn1), True, strict),
        _giving_tensors(either("false_fn", false_fn, "fn2", fn2), False, strict),
    ]
    return branches.branch(branches.as_predicate(pred), functions, name or "cond", runs_all_effects=False)


def case(
    pred_fn_pairs: cases.Pairs,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """The result of the first function whose predicate holds. For an operation, it is false in the last function."""
    index, given = cases.chosen_branch(pred_fn_pairs, default, exclusive)
    functions = [_giving_tensors(function, place < len(given) - 1, strict) for place, function in enumerate(given)]
    with index.target.as_default():
        return branches.branch(index, functions, name or "case", runs_all_effects=False)


def _giving_tensors(function: Any, flag: bool, strict: bool) -> Any:
    def as_tensor(leaf: Any) -> Any:
        return branches.flag_after(graph_of(), leaf, flag) if isinstance(leaf, Operation) else leaf

    if not callable(function):
        return function
    return lambda: nest.map_structure(as_tensor, branches.unless_strict(function(), strict))
