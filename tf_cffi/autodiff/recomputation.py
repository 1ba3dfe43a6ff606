"""`recompute_grad`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..control.functions import as_result
from ..core import dtypes, nest
from ..core.opdefs.definitions import Call
from ..core.operands import scopes
from ..core.operands.composite import from_parts, parts_of
from ..core.operands.operand import Operand
from ..dispatch import convert, target_of
from ..variables import variable_of
from .backprop import DIFFERENTIABLE
from .registry import CustomRule, Gradients, Step
from .symbolic import with_rule
from .tape import GradientTape


class _Reads:
    """Finds what a block of ops takes from outside. It does not keep what they make."""

    def __init__(self) -> None:
        self.sources: dict[int, Operand] = {}
        self._made: set[int] = set()

    def record(self, call: Call, inputs: Sequence[Operand], outputs: Sequence[Operand] | None) -> None:
        self.note(inputs)
        self._made.update(map(id, outputs or ()))

    def note(self, values: Sequence[Operand]) -> None:
        for x in values:
            is_other_resource = x.dtype is dtypes.resource and variable_of(x) is None
            if x.dtype in DIFFERENTIABLE and id(x) not in self._made and not is_other_resource:
                self.sources[id(x)] = x


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `f` run again for its gradient, which saves the memory of its inner values. It must give the same again.

    Gradients reach its arguments, and the variables and tensors that it reads from elsewhere.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        reads = _Reads()
        with scopes.setting(scopes.recorders, (reads.record,)):
            returned = nest.map_structure(as_result, f(*args, **kwargs))
        results = _tensors(returned)
        reads.note(results)
        sources, count = list(reads.sources.values()), len(results)

        def rule(op: Step, *grads: Operand | None) -> Gradients:
            given = {at: convert(grad) for at, grad in enumerate(grads[:count]) if grad is not None}
            wanted = [x for x, needed in zip(sources, op.needs[count:], strict=True) if needed]
            if not given:
                return [None] * len(op.inputs)
            place = target_of(given.values())
            with place.as_default(), GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(wanted)
                # Without the wait, a graph would merge these ops with those of the forward pass.
                with place.control_dependencies(given.values()):
                    again = _tensors(nest.map_structure(as_result, f(*args, **kwargs)))
            found = iter(tape.gradient([again[at] for at in given], wanted, list(given.values())))
            return [None] * count + [next(found) if needed else None for needed in op.needs[count:]]

        if not (results and sources):
            return returned
        outputs = iter(with_rule(CustomRule(rule), results, sources))
        return nest.map_structure(lambda x: from_parts(x, outputs) if isinstance(x, Operand) else x, returned)

    return decorated


def _tensors(structure: Any) -> list[Operand]:
    return [part for leaf in nest.flatten(structure) if isinstance(leaf, Operand) for part in parts_of(leaf)]
