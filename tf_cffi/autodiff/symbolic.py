"""`gradients` and `custom_gradient`."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from .. import ops
from ..core import dtypes, nest
from ..core.behaviour import Behaviour
from ..core.graph.body import Body, outermost
from ..core.graph.graph import Graph
from ..core.graph.operation import Output
from ..core.opdefs.definitions import Call, op_def
from ..core.operands import scopes
from ..core.operands.composite import CompositeArray, from_parts, parts_of
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply_traced, convert, graph_of, target_of
from ..variables import Variable, variable_of
from .backprop import DIFFERENTIABLE, backpropagate, fitting, steps_behind
from .registry import CustomRule, Gradients, Step
from .rules import RULES
from .sparse import IndexedSlices, filled_like


def as_source(value: Operand, target: Target) -> Operand:
    """What gradients in `target` are taken for: a variable's handle, or the value itself."""
    is_read = isinstance(value, Output) and value.op.type == "ReadVariableOp" and not value.op.control_inputs
    if is_read and Behaviour.is_v1:  # in which all uses of a variable share one read
        return value.op.inputs[0]
    return value.counterpart(outermost(target)).handle if isinstance(value, Variable) else _values_of(value)


def _values_of(value: Any) -> Any:
    """Of a sparse or ragged tensor, only the flat values have a gradient."""
    while isinstance(value, CompositeArray):
        value = value.values
    return value


def shaped_as(sources: Sequence[Operand], found: Sequence[Operand | None]) -> list[Operand | None]:
    """The gradient of a sparse or ragged tensor is one too, with the same places."""
    return [
        x.with_flat_values(convert(gradient)) if isinstance(x, CompositeArray) and gradient is not None else gradient
        for x, gradient in zip(sources, found, strict=True)
    ]


def seeded(y: Operand, weight: TensorLike | None) -> tuple[Operand, Operand | None]:
    """Where the backward pass starts for `y`, and its gradient there."""
    if y.dtype not in DIFFERENTIABLE:
        return y, None
    if isinstance(weight, IndexedSlices) and not isinstance(y, IndexedSlices):
        return y, fitting(weight, y, "The caller")
    if weight is not None:
        weight = fitting(convert(_values_of(weight), y.dtype, near=[y]), y, "The caller")
    elif y.dtype.is_complex:
        raise TypeError(f"{y!r} is complex, so its own gradient has to be given")
    if isinstance(y, IndexedSlices):  # a tape has not seen its dense form
        return seeded(y.values, None if weight is None else ops.gather_v2(weight, y.indices, 0))
    return y, filled_like(y, 1) if weight is None else weight


def for_unconnected(choice: str) -> Callable[[Operand, Operand | None], Operand | None]:
    """A function of a source and its gradient or None, which gives what the caller asked to get for it."""
    if choice not in ("none", "zero"):
        raise ValueError(f"unconnected_gradients is 'none' or 'zero', not {choice!r}")
    return lambda x, gradient: filled_like(x, 0) if gradient is None and choice == "zero" else gradient


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def gradients(
    ys: Operand | Sequence[Operand],
    xs: Operand | Sequence[Operand],
    grad_ys: TensorLike = None,
    stop_gradients: Operand | Sequence[Operand] | str | None = None,
    name: str | None = "gradients",
    *,
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: object = None,
    unconnected_gradients: str = "none",
) -> list[Any]:
    """The gradient of the sum of all elements of `ys` for each of `xs`.

    `grad_ys` weights the `ys`. Gradients do not flow past the tensors in `stop_gradients`. An `x` that the `ys` do not
    depend on gives None, or zeros with `unconnected_gradients="zero"`. With `gate_gradients`, none is available
    before all are. The fourth argument may be the name, as in TensorFlow. `colocate_gradients_with_ops` puts each
    op's gradient on that op's device. `aggregation_method` has no effect.
    """
    if isinstance(stop_gradients, str):
        stop_gradients, name = None, stop_gradients
    finish = for_unconnected(unconnected_gradients)
    if not all(isinstance(y, Operand) for y in _listed(ys)):
        raise TypeError(f"gradients needs outputs of a graph, not {ys!r}")
    graph = graph_of(*_listed(ys))
    sources = [as_source(x, graph) for x in _listed(xs)]
    stops = [] if stop_gradients is None else [as_source(x, graph) for x in _listed(stop_gradients)]
    with graph.as_default(), graph.name_scope(name or "gradients"):
        targets = [convert(_values_of(y)) for y in _listed(ys)]
        _check_places([*targets, *sources, *stops], graph)
        weights = _weights(grad_ys, targets, isinstance(ys, list | tuple))
        seeds = [seeded(y, weight) for y, weight in zip(targets, weights, strict=True)]
        steps = steps_behind(targets, set(stops), cross_bodies=True)
        found = backpropagate(RULES, steps, seeds, sources, stops, graph if colocate_gradients_with_ops else None)
        found = list(map(finish, sources, _gated(found, graph) if gate_gradients else found))
        return shaped_as(_listed(xs), found)


def _gated(found: list[Operand | None], graph: Graph) -> list[Operand | None]:
    parts = [part for gradient in found if gradient is not None for part in parts_of(gradient)]
    with graph.control_dependencies(parts):
        gate = ops.no_op()
    with graph.control_dependencies([gate]):
        copies = iter([ops.identity(part) for part in parts])
    return [None if gradient is None else from_parts(gradient, copies) for gradient in found]


def _weights(grad_ys: TensorLike, ys: Sequence[Operand], ys_came_listed: bool) -> list[TensorLike]:
    if grad_ys is None:
        return [None] * len(ys)
    if isinstance(grad_ys, list | tuple) and not ys_came_listed:
        # For a single y, a list may hold its weight or be that weight.
        holds_it = (len(grad_ys) == 1 and ys[0].static_shape != (1,)) or operands_in(grad_ys)
        grad_ys = grad_ys if holds_it else [grad_ys]
    weights = _listed(grad_ys)
    if len(weights) != len(ys):
        raise ValueError(f"gradients got {len(weights)} grad_ys for {len(ys)} ys")
    return weights


def _check_places(values: Sequence[object], graph: Target) -> None:
    enclosing = [graph]
    while isinstance(graph, Body):
        enclosing.append(graph := graph.outer)
    for value in values:
        if getattr(value, "target", None) in enclosing and not isinstance(value, IndexedSlices):
            continue
        if not isinstance(value, Output):
            raise TypeError(f"gradients needs outputs or variables of a graph, not {value!r}: use a tape")
        raise ValueError(f"{value!r} belongs to another graph than the ys")


def custom_gradient(f: Callable[..., tuple[Any, Callable[..., Any]]] | None = None) -> Callable[..., Any]:
    """Decorates a function that gives `(results, gradient_function)`, so that it gives just the results.

    `gradient_function(*result_gradients)` gives a gradient for each tensor in the positional arguments, and then for
    each or none of those in the keyword arguments. A dict's tensors count in the order of its sorted keys. If the
    function reads trainable variables, it also takes `variables=` and gives `(argument_gradients, variable_gradients)`.
    """
    if f is None:
        return custom_gradient
    function, name = f, getattr(f, "__name__", "The function")

    @functools.wraps(function)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        near = nest.flatten([args, kwargs])
        args = tuple([_converted(arg, near) for arg in args])
        handles: list[Operand] = []

        def note_variables(call: Call, inputs: Sequence[Operand], outputs: object) -> None:
            handles.extend([x for x in inputs if x.dtype is dtypes.resource])

        with scopes.setting(scopes.recorders, (*scopes.recorders.get(), note_variables)):
            returned, gradient_function = function(*args, **kwargs)
        variables = [v for v in dict.fromkeys(map(variable_of, handles)) if v is not None and v.trainable]
        if variables and not any(
            p.name == "variables" or p.kind is p.VAR_KEYWORD
            for p in inspect.signature(gradient_function).parameters.values()
        ):
            raise TypeError(f"{name} reads variables, so its gradient function must take `variables=`")
        positional, named = _leaves(args), _keyword_tensors(function, kwargs)
        arguments = [leaf for leaf in positional if isinstance(leaf, Operand)] + named
        places = _leaves(nest.pack(returned, itertools.count()))  # of the results, in the order of `nest.flatten`
        results = [convert(leaf, near=arguments) for leaf in _leaves(returned)]

        def rule(op: Step, *gradients: Operand | None) -> Gradients:
            given = [
                filled_like(y, 0) if g is None and y.dtype in DIFFERENTIABLE else g
                for y, g in zip(op.outputs[: len(results)], gradients, strict=False)
            ]
            found, for_variables = (
                gradient_function(*given, variables=variables) if variables else (gradient_function(*given), [])
            )
            found = _per_tensor(_leaves(found), positional, len(named))
            if (len(found), len(for_variables)) != (len(arguments), len(variables)):
                raise ValueError(
                    f"The gradient function of {name} gave {len(found)} gradients for {len(arguments)} "
                    f"arguments, and {len(for_variables)} for {len(variables)} variables"
                )
            return [*[None] * len(results), *found, *for_variables]

        outputs = with_rule(CustomRule(rule), results, [*arguments, *[v.handle for v in variables]])
        return nest.pack(returned, [output for _, output in sorted(zip(places, outputs, strict=True))])

    return decorated


def with_rule(rule: CustomRule, results: list[Operand], sources: list[Operand]) -> Sequence[Operand]:
    """The same results, as the outputs of an op that takes the sources too and has this rule."""
    inputs = results + sources
    if target_of(inputs) is EAGER and all(type(value) is Tensor for value in inputs):  # no kernel has to run
        aliases = [cast(Tensor, result).alias() for result in results]
        if scopes.recorders.get():
            call = object.__new__(Call)  # a copy of the shared one, several times sooner than `copy.copy` makes it
            call.__dict__ = {**vars(op_def("IdentityN").bind(inputs, (len(inputs),), {})), "traced": rule}
            scopes.record(call, inputs, aliases)
        return aliases
    # The mark tells whoever differentiates an export of this graph that the op's own gradient is not the one meant.
    outputs = apply_traced(rule, "IdentityN", (inputs,), {"_gradient_op_type": "CustomGradient"}, None)
    return [ops.identity(output) for output in outputs[: len(results)]]


def _converted(value: Any, near: Sequence[TensorLike]) -> Any:
    """An argument with tensors for its numbers, arrays and variables. What else it holds, such as `self`, stays."""
    if type(value) is Tensor:
        return value
    leaves = nest.flatten(value)
    if nest.is_nested(value) and (_has_mapping(value) or not all(map(_is_plain_data, leaves))):
        is_tensor = [isinstance(leaf, Operand) or hasattr(leaf, "__array__") for leaf in leaves]
        return nest.pack(
            value, [convert(x, near=near) if is_it else x for x, is_it in zip(leaves, is_tensor, strict=True)]
        )
    return convert(value, near=near) if isinstance(value, Operand) or all(map(_is_plain_data, leaves)) else value


def _is_plain_data(leaf: object) -> bool:
    return isinstance(leaf, int | float | complex) or (hasattr(leaf, "__array__") and not isinstance(leaf, Operand))


def _has_mapping(value: Any) -> bool:
    return isinstance(value, Mapping) or (nest.is_nested(value) and any(map(_has_mapping, value)))


def _leaves(structure: Any) -> list[Any]:
    """In TensorFlow's order, which a gradient function's arguments and results follow."""
    if isinstance(structure, Operand) or not nest.is_nested(structure):  # the first test is much quicker
        return [structure]
    items = [structure[key] for key in sorted(structure)] if isinstance(structure, Mapping) else structure
    return [leaf for item in items for leaf in _leaves(item)]


def _keyword_tensors(function: Callable[..., Any], kwargs: Mapping[str, Any]) -> list[Operand]:
    """In the order of the function's parameters, whichever the caller chose."""
    if not kwargs:
        return []
    names = dict.fromkeys([*inspect.signature(function).parameters, *sorted(kwargs)])
    return [leaf for leaf in _leaves([kwargs.get(name) for name in names]) if isinstance(leaf, Output | Tensor)]


def _per_tensor(found: list[Any], positional: Sequence[Any], keyword_count: int) -> list[Any]:
    """A gradient function may leave out the keyword arguments, and may have entries for what is no tensor."""
    is_tensor = [isinstance(leaf, Operand) for leaf in positional]
    if len(found) != sum(is_tensor) + keyword_count and len(found) in (
        len(positional),
        len(positional) + keyword_count,
    ):
        found = [*itertools.compress(found, is_tensor), *found[len(positional) :]]
    return found + [None] * keyword_count if len(found) == sum(is_tensor) else found
