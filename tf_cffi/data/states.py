"""Functions that carry a state from one element to the next, for `scan` and `reduce`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core import nest
from ..core.operands.operand import Operand
from ..core.specs import TensorSpec
from ..dispatch import convert
from .elements import ElementFunction, covering_specs


def state_function(
    step: Callable[[Any, Any], tuple[Any, Any]], state_spec: Any, element_spec: Any, name: str
) -> ElementFunction:
    """Traces `state, output = step(state, element)`, again with looser shapes until they hold for every state.

    The first half of its `result_spec` describes them all.
    """

    def in_order(state: Any, element: Any) -> tuple[Any, Any]:
        following, output = step(state, element)
        leaves = nest.flatten_like(state_spec, following, f"The initial and the next state of {name}")
        return nest.pack(state_spec, map(_in_dtype, leaves, nest.flatten(state_spec))), output

    while True:
        function = ElementFunction(in_order, (state_spec, element_spec), name)
        following_spec, output_spec = function.result_spec
        looser = covering_specs(state_spec, following_spec, f"The initial and the next state of {name}")
        if looser == state_spec:
            function.result_spec = state_spec, output_spec
            return function
        state_spec = looser


def _in_dtype(value: Any, spec: object) -> Any:
    return convert(value, spec.dtype) if isinstance(spec, TensorSpec) and not isinstance(value, Operand) else value
