"""Calls of traced functions. The gradient is another traced function, made once for each way in which it is needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...control.functions import as_result, outputs_in
from ...control.traces import Trace
from ...core import dtypes
from ...core.graph.body import Body
from ...core.graph.operation import Output
from ...core.operands import scopes
from ...core.operands.composite import from_parts
from ...core.operands.operand import Operand
from ...core.operands.target import Target
from ...dispatch import target_of
from ..backprop import input_gradients
from ..registry import Gradients, Step
from .forward_values import link_to_forward


class _Backward(NamedTuple):
    trace: Trace
    kept: list[int]  # what it takes after the gradients, among the outputs and then the inputs of the forward call
    gradients: list[Operand | None]  # for each input, its gradient inside the trace, or None


def of_call(op: Step, forward: Trace, grads: Sequence[Operand | None]) -> Gradients:
    has_gradient = tuple([grad is not None for grad in grads])
    key = tuple(op.needs), has_gradient, op.rules.revision
    target, backward = target_of(grads), forward.gradients.get(key)
    if backward is None or (backward.trace.is_tied and backward.trace.body.outer is not target):
        backward = forward.gradients[key] = _trace(op, forward, target, has_gradient)
    values = [*op.outputs, *op.inputs]
    arguments = [grad for grad in grads if grad is not None] + [values[index] for index in backward.kept]
    results = iter(backward.trace.call(target, arguments, bool(scopes.recorders.get())))
    return [None if gradient is None else from_parts(gradient, results) for gradient in backward.gradients]


def _trace(op: Step, forward: Trace, target: Target, has_gradient: Sequence[bool]) -> _Backward:
    body = Body(target, f"{forward.body.name}_gradient")
    seeds = [
        body.argument(y.dtype, y.static_shape) if has else None
        for y, has in zip(forward.outputs, has_gradient, strict=False)
    ]
    arguments, kept = [seed for seed in seeds if seed is not None], []

    def fetch(value: Output, position: int) -> Output:
        kept.append(position)
        arguments.append(body.argument(value.dtype, value.static_shape, value))
        return arguments[-1]

    handles = {x: at for at, x in enumerate(forward.inputs, len(op.outputs)) if x.dtype is dtypes.resource}
    link_to_forward(body, forward.body, forward.positions | handles, fetch)
    with body.tracing():
        found = input_gradients(op, forward.outputs, seeds, forward.inputs, op.needs)
        gradients = [as_result(gradient) for gradient in found]
    return _Backward(Trace(body, arguments, outputs_in(gradients), forward.jit and not body.functions), kept, gradients)
