"""Gradient tapes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from ..control.functions import as_result
from ..core import dtypes, nest
from ..core.graph.body import current_body
from ..core.graph.operation import Output
from ..core.opdefs.definitions import Call
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import Target
from ..core.tensor import EAGER
from ..dispatch import target_of
from ..variables import Variable, variable_of
from .backprop import DIFFERENTIABLE, backpropagate
from .registry import BARRIERS, Step
from .rules import RULES
from .symbolic import as_source, for_unconnected, seeded, shaped_as


class GradientTape:
    """Records the ops inside its `with` block that depend on a watched value, in this thread.

    Trainable variables are watched unless `watch_accessed_variables` is off. Only a `persistent` tape can give
    gradients more than once.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watches_variables = persistent, watch_accessed_variables
        self._steps: list[Step] | None = []
        self._watched: dict[int, Operand] = {}  # holding the values keeps their ids from being used again
        self._variables: dict[Variable, None] = {}
        self._body = current_body()  # the one that it records in

    def __enter__(self) -> GradientTape:
        if self._record in scopes.recorders.get():
            raise RuntimeError("The tape is already recording")
        self._body = current_body()
        scopes.recorders.set((*scopes.recorders.get(), self._record))
        return self

    def __exit__(self, *exception: object) -> None:
        scopes.recorders.set(self._other_recorders())

    def _other_recorders(self) -> tuple[scopes.Recorder, ...]:
        return tuple([recorder for recorder in scopes.recorders.get() if recorder != self._record])

    def stop_recording(self) -> AbstractContextManager[object]:
        """A block whose ops the tape does not see."""
        return scopes.setting(scopes.recorders, self._other_recorders())

    def watch(self, tensor: Any) -> None:
        """Follows these tensors or variables, in any nesting."""
        for value in nest.flatten(tensor):
            # A model's variable may be used in its own graph, or where the model is called.
            for place in {getattr(value, "target", EAGER), scopes.block.get() or EAGER}:
                source = self._source(value, place)
                self._watched[id(source)] = source
            if isinstance(value, Variable):
                self._variables[value] = None

    def watched_variables(self) -> tuple[Variable, ...]:
        return tuple(self._variables)

    def _record(self, call: Call, inputs: Sequence[Operand], outputs: Sequence[Operand] | None) -> None:
        if not call.definition.outputs or self._steps is None or call.type in BARRIERS:
            return
        watched, is_needed = self._watched, False
        for value in inputs:
            if id(value) in watched:
                is_needed = True
            elif value.dtype is dtypes.resource and self._watches_variables:
                variable = variable_of(value)
                if variable is not None and variable.trainable:
                    watched[id(value)], self._variables[variable], is_needed = value, None, True
        if is_needed and outputs:
            for value in outputs:
                if value.dtype in DIFFERENTIABLE:
                    watched[id(value)] = value
            operation = outputs[0].op if type(outputs[0]) is Output else None
            self._steps.append(
                Step("PartitionedCall" if call.is_function else call.type, inputs, outputs, call, operation)
            )

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: str = "none"
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, in their structure.

        A source that the target does not depend on gives None, or zeros with `unconnected_gradients="zero"`.
        """
        if self._steps is None:
            raise RuntimeError("The tape has already given its gradients: make it with `persistent=True` to ask again")
        finish = for_unconnected(unconnected_gradients)
        ys = [self._source(y, getattr(y, "target", EAGER)) for y in nest.flatten(target)]
        xs = [self._source(x, ys[0].target if ys else EAGER) for x in nest.flatten(sources)]
        weights = (
            [None] * len(ys)
            if output_gradients is None
            else nest.flatten_like(target, output_gradients, "The target and output_gradients")
        )
        steps, watched = list(self._steps), self._watched
        if not self._persistent:
            self._steps, self._watched = None, {}
        with target_of(ys).as_default():
            seeds = [seeded(y, weight) for y, weight in zip(ys, weights, strict=True)]
            known = [x for x in xs if id(x) in watched]
            found = dict(zip(map(id, known), backpropagate(RULES, steps, seeds, known), strict=True))
            return nest.pack(sources, shaped_as(nest.flatten(sources), [finish(x, found.get(id(x))) for x in xs]))

    def _source(self, value: object, place: Target) -> Operand:
        """The value as the recorded ops see it: inside a body, that is the argument which stands for it."""
        if not isinstance(value, Operand):
            hint = "" if value is None else ": wrap it in tf.Tensor"
            raise TypeError(f"A tape follows tensors and variables, not {type(value).__name__}{hint}")
        if self._body is None:
            return as_source(value, place)
        with self._body.tracing():
            return as_result(as_source(value, self._body))
