"""Calls of traced functions. The gradient is another traced function, made once for each way in which it is needed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...control.traces import Trace
from ...core import scopes
from ...core.body import Body
from ...core.operand import Operand
from ...core.operation import Output
from ...dispatch import convert, target_of
from ..backprop import through
from ..registry import Step
from ..sparse import IndexedSlices
from .recalling import recall


class _Backward(NamedTuple):
    trace: Trace
    recalled: list[int]  # the outputs of the forward call that it takes, after the gradients
    sizes: list[int]  # for each input: 0 without a gradient, 1 for a dense one, 3 for a sparse one


def of_call(op: Step, forward: Trace, grads: Sequence[Operand | None]) -> list[Any]:
    key = tuple(op.needs), tuple([grad is not None for grad in grads])
    backward = forward.gradients.get(key)
    if backward is None:
        backward = forward.gradients[key] = _trace(forward, *key)
    arguments = [grad for grad in grads if grad is not None] + [op.outputs[index] for index in backward.recalled]
    results = iter(backward.trace.call(target_of(arguments), arguments, bool(scopes.recorders.get())))
    parts = [[next(results) for _ in range(size)] for size in backward.sizes]
    return [IndexedSlices(*part) if len(part) == 3 else part[0] if part else None for part in parts]


def _trace(forward: Trace, needs: Sequence[bool], has_gradient: Sequence[bool]) -> _Backward:
    body = Body(forward.body.outer, f"{forward.body.name}_gradient")
    body.keeps_values = True
    seeds = [
        body.argument(y.dtype, y.shape) if has else None for y, has in zip(forward.outputs, has_gradient, strict=False)
    ]
    arguments, recalled = [seed for seed in seeds if seed is not None], []

    def fetch(value: Output) -> Output:
        recalled.append(forward.positions[value])
        arguments.append(body.argument(value.dtype, value.shape))
        return arguments[-1]

    body.forward = forward.body, functools.partial(recall, body, fetch)
    with body.tracing():
        found = iter(
            through(forward.outputs, seeds, [x for x, needed in zip(forward.inputs, needs, strict=True) if needed])
        )
        parts = [_parts(next(found) if needed else None) for needed in needs]
    jit = forward.jit and not body._functions  # XLA cannot hold the lists that a loop's gradient needs
    return _Backward(
        Trace(body, arguments, [value for part in parts for value in part], jit), recalled, [*map(len, parts)]
    )


def _parts(gradient: Any) -> list[Any]:
    if isinstance(gradient, IndexedSlices):
        return [convert(part) for part in (gradient.values, gradient.indices, gradient.dense_shape)]
    return [] if gradient is None else [convert(gradient)]
