"""The backward pass over a list of steps."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..control.replay import gradient_override
from ..core import dtypes, shapes
from ..core.graph.body import Body
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert, graph_of
from .registry import BARRIERS, NoGradientError, RuleTable, Step
from .sparse import IndexedSlices, RunningSum, filled_like

DIFFERENTIABLE = frozenset(
    dtype for dtype in dtypes.all_dtypes() if dtype.is_floating or dtype.is_complex or dtype.is_opaque
)


def steps_behind(ys: Iterable[Operand], stops: Collection[Operand] = (), cross_bodies: bool = False) -> list[Step]:
    """The ops that a gradient could flow through from `ys`, each after those that it takes inputs from."""
    steps: list[Step] = []
    seen: set[Operation] = set()
    pending: list[Operation | Step] = [y.op for y in ys if y not in stops]
    while pending:
        op = pending.pop()
        if isinstance(op, Step):
            steps.append(op)
        elif op not in seen and (rule_name := _rule_name(op)) not in BARRIERS:
            seen.add(op)
            if cross_bodies and isinstance(op.graph, Body) and op.outputs[0] in op.graph.captured:
                step = Step("Identity", [op.graph.captured[op.outputs[0]]], op.outputs, None, op)
            else:
                step = Step(rule_name, op.inputs, op.outputs, op.call, op)
            if step.inputs:
                pending.append(step)
                pending += [
                    x.op for x in step.inputs if type(x) is Output and x.dtype in DIFFERENTIABLE and x not in stops
                ]
    return steps


def _rule_name(op: Operation) -> str:
    """An op that was imported, or made under `gradient_override_map`, may name another rule than its type's."""
    call = op.call
    if call and ("_gradient_op_type" not in call.attrs or (call.traced and op.type == "IdentityN")):
        return op.type
    return gradient_override(op.node_def) or op.type


def influenced_by(steps: Iterable[Step], sources: Iterable[Operand], stops: Collection[Operand] = ()) -> set[int]:
    """The ids of the sources and of all values that depend on them differentiably."""
    stopped = set(map(id, stops))
    influenced = {id(source) for source in sources if source.dtype in DIFFERENTIABLE}
    for step in steps:
        if step.type not in BARRIERS and not influenced.isdisjoint(map(id, step.inputs)):
            influenced.update([id(y) for y in step.outputs if y.dtype in DIFFERENTIABLE and id(y) not in stopped])
    return influenced


def backpropagate(
    rules: RuleTable,
    steps: Sequence[Step],
    seeds: Iterable[tuple[Operand, Operand | None]],
    sources: Sequence[Operand],
    stops: Collection[Operand] = (),
    colocating_in: Graph | None = None,
) -> list[Operand | None]:
    """The gradient or None for each source. `seeds` pairs values with their own gradients.

    For the ops of the graph `colocating_in`, the gradient's ops go on the same device.
    """
    influenced = influenced_by(steps, sources, stops)
    wanted, stopped = set(map(id, sources)), set(map(id, stops))
    terms: dict[int, RunningSum] = collections.defaultdict(RunningSum)
    for value, seed in seeds:
        if seed is not None and id(value) in influenced:
            terms[id(value)].add(seed)

    def summed(value: Operand) -> Operand | None:
        parts = terms.pop(id(value), None)  # eager gradients are freed as soon as they are used
        if parts is None:
            return None
        gradient = parts.total() if colocating_in is None else _colocated_total(parts, value, colocating_in)
        if id(value) in wanted:
            terms[id(value)].add(gradient)
        return gradient

    for step in reversed(steps):
        if terms.keys().isdisjoint(map(id, step.outputs)) or step.type in BARRIERS:
            continue
        step.rules, step.needs = rules, [id(x) in influenced for x in step.inputs]
        gradients = [None if id(y) in stopped else summed(y) for y in step.outputs]
        if any(step.needs) and any(gradient is not None for gradient in gradients):
            for x, gradient in (
                _apply_in_turn(step, gradients, terms, colocating_in)
                if step.operation
                else _apply_rule(step, gradients)
            ):
                terms[id(x)].add(gradient)
    return [summed(source) for source in sources]


def _colocated_total(parts: RunningSum, value: Operand, graph: Graph) -> Operand:
    """Terms that are all on one device are added there. Others are added where the value is."""
    edges = [term for term in parts.terms if isinstance(term, Output)]
    near = edges[0] if len({edge.device for edge in edges}) == 1 else value
    if not isinstance(near, Output) or near.graph is not graph:
        return parts.total()
    with graph.colocate_with(near):
        return parts.total()


def _apply_in_turn(
    step: Step, gradients: list[Operand | None], terms: Mapping[int, RunningSum], colocating_in: Graph | None
) -> list[tuple[Operand, Operand]]:
    """A graph would compute all the terms of a long sum before it adds any, unless they wait for the earlier ones."""
    if step.operation and step.operation.graph is colocating_in:
        with colocating_in.colocate_with(step.operation):
            return _apply_in_turn(step, gradients, terms, None)
    running = terms.get(id(step.inputs[step.needs.index(True)])) if sum(step.needs) == 1 else None
    if running is None or running.so_far is None:
        return _apply_rule(step, gradients)
    with graph_of(running.so_far).control_dependencies([running.so_far]):
        return _apply_rule(step, gradients)


def _apply_rule(step: Step, gradients: list[Operand | None]) -> list[tuple[Operand, Operand]]:
    rule = step.rules.get(step.type)
    if rule is None and step.operation and step.type != step.operation.type:
        raise NoGradientError(
            f"{step.name!r} has a custom gradient, {step.type!r}, which is not a part of the graph. "
            "Add a rule of that name with tf.autodiff.register."
        )
    if rule is None:
        raise NoGradientError(
            f"{step.type} has no gradient, and {step.name!r} is on the way to the output. "
            "Put tf.stop_gradient around it, or add a rule with tf.autodiff.register."
        )
    for index, gradient in enumerate(gradients):
        if gradient is None:
            if not rule.takes_none and step.outputs[index].dtype in DIFFERENTIABLE:
                gradients[index] = filled_like(step.outputs[index], 0)
        elif type(gradient) is IndexedSlices and not rule.takes_sparse:
            gradients[index] = convert(gradient)
    given = rule.function(step, *gradients)
    results: Sequence[TensorLike] = given if isinstance(given, (list, tuple)) else (given,)
    if len(results) != len(step.inputs):
        raise ValueError(f"The rule for {step.type} gave {len(results)} gradients for {len(step.inputs)} inputs")
    found = []
    for x, needed, result in zip(step.inputs, step.needs, results, strict=True):
        gradient = (result() if callable(result) else result) if needed else None
        if gradient is not None:
            found.append((x, gradient if x.dtype.is_opaque else fitting(gradient, x, f"The rule for {step.type}")))
    return found


def fitting(gradient: TensorLike, value: Operand, origin: str) -> Operand:
    """Checks a gradient against its value. One that broadcasts would otherwise give a wrong sum in silence."""
    if not isinstance(gradient, Operand):
        gradient = convert(gradient, value.dtype, near=[value])
    if gradient.dtype is not value.dtype:
        raise TypeError(f"{origin} gave a {gradient.dtype.name} gradient for {value!r}")
    if gradient.static_shape != value.static_shape:
        if not shapes.compatible(gradient.static_shape, value.static_shape):
            raise ValueError(f"{origin} gave a gradient of shape {gradient.static_shape} for {value!r}")
        gradient.set_shape(value.static_shape)
    return gradient


def input_gradients(
    op: Step,
    ys: Sequence[Operand],
    grads: Sequence[Operand | None],
    xs: Sequence[Operand],
    needs: Sequence[bool],
    stops: Collection[Operand] = (),
) -> list[Operand | None]:
    """Differentiates what is inside `op`: the gradients of `xs` given those of `ys`, or None where none is needed."""
    seeds = [(y, grad) for y, grad in zip(ys, grads, strict=False) if grad is not None]
    steps = steps_behind([y for y, _ in seeds], set(stops))
    found = iter(backpropagate(op.rules, steps, seeds, list(itertools.compress(xs, needs))))
    return [next(found) if needed else None for needed in needs]
