"""Branches, loops and calls. The gradient of each is another of the same kind, which reads the first one's values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ... import ops
from ...control.branches import Branches
from ...control.loops import Carried, Loop
from ...control.traces import CompiledCall, Trace
from ...core import dtypes
from ...core.graph.body import is_compiled
from ...core.graph.operation import Output
from ...core.operands.operand import Operand
from ...dispatch import convert, graph_of
from ..backprop import influenced_by, input_gradients, steps_behind
from ..registry import Gradients, RuleTable, Step
from ..sparse import IndexedSlices, filled_like, value_shape, value_type
from .calls import of_call
from .forward_values import link_to_forward
from .lists import sum_of_lists
from .stored_calls import of_stored

RULES = RuleTable()
_FUNCTIONAL = ("If", "Case", "While", "StatefulPartitionedCall")


@RULES.register(*_FUNCTIONAL, "StatelessIf", "StatelessCase", "StatelessWhile", "PartitionedCall", takes_none=True)
def _functional(op: Step, *grads: Operand | None) -> Gradients:
    traced = op.call.traced if op.call else None
    if isinstance(traced, Trace):
        return of_call(op, traced, grads)
    if isinstance(traced, Loop):
        return _of_loop(op, traced, grads)
    if isinstance(traced, Branches):
        return _of_branches(op, traced, grads)
    return of_stored(op, traced if isinstance(traced, CompiledCall) else None, grads)


def _backward_branches(
    op: Step, forward: Branches, backward: Branches, grads: Sequence[Operand | None]
) -> list[list[Operand | None]]:
    """Traces the gradient of each body. Gives, for each body, the gradient of each captured value."""
    found = []
    for source, body, outputs in zip(forward.bodies, backward.bodies, forward.outputs, strict=True):
        link_to_forward(body, source, forward.positions, lambda _, at: ops.identity(op.outputs[at]))
        with body.tracing():
            seeds = [None if grad is None else ops.identity(grad) for grad in grads]
            for seed, output in zip(seeds, outputs, strict=True):
                if seed is not None and seed.static_shape is None:
                    seed.set_shape(output.static_shape)
            gradients = input_gradients(
                op, outputs, seeds, [source.captures[x] for x in forward.captures], op.needs[1:]
            )
            found.append(_dense_for_xla(gradients))
    return found


def _dense_for_xla(gradients: list[Operand | None]) -> list[Operand | None]:
    """It cannot give out a number of rows that depends on the branch taken, or on the count of iterations."""
    return [None if g is None else convert(g) for g in gradients] if is_compiled(graph_of()) else gradients


def _of_branches(op: Step, forward: Branches, grads: Sequence[Operand | None]) -> list[Operand | None]:
    backward = Branches(graph_of(*grads), [f"{body.name}_gradient" for body in forward.bodies])
    found = list(zip(*_backward_branches(op, forward, backward, grads), strict=True))
    captured = op.inputs[1:]
    results: list[list[Operand]] = [[] for _ in backward.bodies]
    for x, same in zip(captured, found, strict=True):
        for body, gradient, converted in zip(backward.bodies, same, results, strict=True):
            with body.tracing():
                converted += _branch_results(x, gradient, same)
    if not results[0]:
        return [None] * len(op.inputs)
    outputs = iter(backward.choose(op.inputs[0], results, "branch_gradient"))
    gradients: list[Operand | None] = [None]
    for x, same in zip(captured, found, strict=True):
        if all(gradient is None for gradient in same):
            gradients.append(None)
        elif _is_sparse(same):
            gradients.append(IndexedSlices(next(outputs), next(outputs), value_shape(x)))
        else:
            gradients.append(next(outputs))
    return gradients


def _is_sparse(same: Sequence[Operand | None]) -> bool:
    return all(gradient is None or isinstance(gradient, IndexedSlices) for gradient in same)


def _branch_results(x: Operand, gradient: Operand | None, same: Sequence[Operand | None]) -> list[Operand]:
    """What one branch gives for the gradient of `x`, dense or sparse as suits all branches."""
    if all(other is None for other in same):
        return []
    if not _is_sparse(same):
        return [filled_like(x, 0) if gradient is None else convert(gradient)]
    if isinstance(gradient, IndexedSlices):
        return [convert(gradient.values), ops.cast(gradient.indices, dtypes.int64)]
    return [_no_rows(x), convert(np.zeros(0, np.int64))]


def _no_rows(x: Operand) -> Operand:
    dtype, shape = value_type(x)
    sizes = convert(value_shape(x), near=[x])
    rows = ops.fill(ops.concat_v2([[0], sizes[1:]], 0), convert(0, dtype, near=[x]))
    rows.set_shape(shape and (0, *shape[1:]))
    return rows


def _carrying_gradients(forward: Loop, op: Step, grads: Sequence[Operand | None]) -> list[Carried]:
    """The carried values that a wanted input influences, and that influence an output with a gradient."""
    carried = forward.carried
    steps = steps_behind([item.following for item in carried])
    needed = [x for x, needs in zip(forward.arguments, op.needs, strict=True) if needs]
    while True:
        influenced = influenced_by(steps, needed)
        more = [
            item.current for item in carried if id(item.following) in influenced and id(item.current) not in influenced
        ]
        if not more:
            break
        needed += more
    candidates = [item for item in carried if id(item.current) in influenced]
    chosen = [item for item in candidates if grads[item.position] is not None]
    while True:
        ends = [item.following for item in chosen]
        behind = {*ends, *[x for step in steps_behind(ends) for x in step.inputs]}
        wider = [item for item in candidates if item.current in behind or grads[item.position] is not None]
        if len(wider) == len(chosen):
            return chosen
        chosen = wider


def _of_loop(op: Step, forward: Loop, grads: Sequence[Operand | None]) -> list[Operand | None]:
    gradients: list[Operand | None] = [None] * len(op.inputs)
    chosen = _carrying_gradients(forward, op, grads)
    if not chosen:
        return gradients
    backward = Loop(graph_of(*grads), f"{forward.name}_gradient")

    def pop(value: Output, kept: Carried) -> Operand:
        history = backward.carry(op.outputs[kept.position])
        history.following, popped = ops.tensor_list_pop_back(history.current, -1, value.dtype)
        return popped

    link_to_forward(backward.body, forward.body, forward.histories, pop)
    carried = []
    for item in chosen:
        grad = grads[item.position]
        carried.append(
            backward.carry(
                filled_like(op.outputs[item.position], 0) if grad is None else grad, item.current.static_shape
            )
        )
    fixed = [index for index in range(len(forward.carried), len(op.inputs)) if op.needs[index]]
    sources = [item.current for item in chosen] + [forward.arguments[index] for index in fixed]
    ends, seeds = [item.following for item in chosen], [item.current for item in carried]
    with backward.body.tracing():
        found = _dense_for_xla(input_gradients(op, ends, seeds, sources, [True] * len(sources)))
        for item, source, gradient in zip(carried, sources, found, strict=False):
            item.following = filled_like(source, 0) if gradient is None else convert(gradient)
            if source.dtype is dtypes.variant:
                item.following = sum_of_lists([item.following])
    sums = {
        index: _sum_over_iterations(backward, op.inputs[index], gradient)
        for index, gradient in zip(fixed, found[len(chosen) :], strict=True)
        if gradient is not None
    }
    backward.close(lambda values: ops.less(values[0], op.outputs[0]), op.get_attr("parallel_iterations"))
    for item, its_gradient in zip(chosen, carried, strict=True):
        gradients[item.position] = its_gradient.final
    for index, finish in sums.items():
        gradients[index] = finish()
    return gradients


def _sum_over_iterations(backward: Loop, x: Operand, gradient: Operand) -> Callable[[], Operand]:
    """Makes the loop add up the gradient of a value that all iterations share. The sum exists once it is closed."""
    if not isinstance(gradient, IndexedSlices):
        running = backward.carry(filled_like(x, 0))
        with backward.body.tracing():
            add = sum_of_lists if x.dtype is dtypes.variant else ops.add_n
            running.following = add([running.current, gradient])
        return lambda: running.final
    values, indices = backward.collect(gradient.values), backward.collect(gradient.indices)

    def joined(items: Carried, empty: Operand) -> Operand:
        # The empty piece gives the result its shape if the loop never runs.
        pieces = ops.tensor_list_push_back(items.final, empty)
        whole = ops.tensor_list_concat_v2(pieces, -1, np.zeros(0, np.int64), empty.dtype).tensor
        whole.set_shape(empty.static_shape and (None, *empty.static_shape[1:]))
        return whole

    no_indices = convert(np.zeros(0, gradient.indices.dtype.numpy), near=[x])
    return lambda: IndexedSlices(joined(values, _no_rows(x)), joined(indices, no_indices), value_shape(x))
