"""The steps of a pipeline, kept until it is known where their ops go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..core import nest
from ..core.graph.operation import Output
from ..core.opdefs.definitions import op_def
from ..core.operands import scopes
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.tensor import EAGER
from ..core.traversal import reachable
from ..dispatch import apply, target_of
from . import size_limits
from .elements import (
    ElementFunction,
    element_attrs,
)
from .size_limits import Late

_MAX_DEPTH = 5000  # TensorFlow recurses through the steps of a pipeline, on a stack of fixed size
# The last input of these datasets is a resource. Given such a stand-in, each makes its own.
_STATE_MAKERS = {"ShuffleDatasetV3": "DummySeedGenerator", "CacheDatasetV2": "DummyMemoryCache"}


class Recipe:
    """A dataset op with its inputs, some of which are recipes in turn."""

    def __init__(self, op_type: str, inputs: Sequence[TensorLike], element_spec: Any, **attrs: object) -> None:
        self.element_spec = element_spec
        self._op_type, self._inputs = op_type, inputs
        self._sources: list[Recipe] = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, Recipe)]
        self._depth: int = 1 + max((source._depth for source in self._sources), default=0)
        if self._depth > _MAX_DEPTH:
            raise ValueError(f"A pipeline can be at most {_MAX_DEPTH} dataset ops long: do more in each `map`")
        kinds = op_def(op_type).kinds
        self._attrs = {key: value for key, value in element_attrs(element_spec).items() if key in kinds} | attrs
        self._eager_handle: Operand | None = None  # kept, since a cache and a shuffle's next order are part of it

    def _steps(self) -> list[Recipe]:
        """This dataset and those that it is made from, each once, and after its sources."""
        return sorted(reachable([self], lambda step: step._sources), key=lambda step: step._depth)

    def _build(self, target: Target) -> Operand:
        """The dataset as a tensor of `target`, which has to be where ops go now."""
        if target is EAGER and self._eager_handle is not None:
            return self._eager_handle
        built: dict[Recipe, Operand] = {}
        for step in self._steps():
            kept = step._eager_handle if target is EAGER else None
            built[step] = step._build_step(target, built) if kept is None else kept
        return built[self]

    def _build_step(self, target: Target, built: Mapping[Recipe, Operand]) -> Operand:
        def brought(value: Any) -> Any:
            """An input of another graph would take the op there."""
            if isinstance(value, Recipe):
                return built[value]
            if isinstance(value, Late):
                return value.compute(*map(brought, value.inputs))
            return target.take(value) if isinstance(value, Operand) and value.target is not target else value

        inputs = nest.map_structure(brought, self._inputs)
        if self._op_type in _STATE_MAKERS:
            inputs.append(apply(_STATE_MAKERS[self._op_type], (), {}))
        attrs = {
            key: value.trace.install(target) if isinstance(value, ElementFunction) else value
            for key, value in self._attrs.items()
        }
        handle: Operand = apply(self._op_type, inputs, attrs)
        if target is EAGER:
            self._eager_handle = handle
        return handle

    def _calls_python(self) -> bool:
        attrs = [value for step in self._steps() for value in step._attrs.values()]
        return any(value.trace.calls_python for value in attrs if isinstance(value, ElementFunction))

    def _operands(self) -> list[Operand]:
        """What this dataset and those before it are made from."""
        leaves = nest.flatten([step._inputs for step in self._steps()])
        return operands_in(map(size_limits.given_inputs, leaves))

    def _result(self) -> Any:
        """What its op gives: in the graph that it takes values from, or else at once unless a block is open."""
        target = target_of([value for value in self._operands() if isinstance(value, Output)], EAGER)
        with target.as_default(), scopes.setting(scopes.recorders, ()):
            return self._build(target)
