"""TensorFlow 1's `cond`, in which a side effect happens only if something waits for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...api.arguments import either
from ...control import branches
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

    def giving_tensors(function: Any, taken: bool) -> Any:
        def as_tensor(leaf: Any) -> Any:
            return branches.flag_after(graph_of(), leaf, taken) if isinstance(leaf, Operation) else leaf

        if not callable(function):
            return function
        return lambda: nest.map_structure(as_tensor, branches.unless_strict(function(), strict))

    functions = [
        giving_tensors(either("true_fn", true_fn, "fn1", fn1), True),
        giving_tensors(either("false_fn", false_fn, "fn2", fn2), False),
    ]
    return branches.branch(branches.as_predicate(pred), functions, name or "cond", runs_all_effects=False)
