"""`gradients` and `custom_gradient`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..core import dtypes, nest, scopes
from ..core.body import Body
from ..core.operand import Operand
from ..core.operation import Output
from ..dispatch import apply_traced, convert, graph_of, operands_in
from ..variables import Variable, variable_of
from .backprop import DIFFERENTIABLE, backpropagate, fitting, steps_behind
from .registry import Step
from .sparse import filled_like


def as_source(value: Any) -> Any:
    """What gradients are taken for: a variable's handle, or the value itself."""
    return value.handle if isinstance(value, Variable) else value


def seed_for(y: Operand, given: Any) -> Operand | None:
    if y.dtype not in DIFFERENTIABLE:
        return None
    if given is None:
        if y.dtype.is_complex:
            raise TypeError(f"{y!r} is complex, so its own gradient has to be given")
        return filled_like(y, 1)
    return fitting(convert(given, y.dtype, near=[y]), y, "The caller")


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def gradients(ys: Any, xs: Any, grad_ys: Any = None, stop_gradients: Any = None, name: str = "gradients") -> list[Any]:
    """The gradient of the sum of all elements of `ys` for each of `xs`, or None where there is no dependence.

    `grad_ys` weights the `ys`. Gradients do not flow past the tensors in `stop_gradients`.
    """
    sources, stops = (
        [as_source(x) for x in _listed(values)] for values in (xs, [] if stop_gradients is None else stop_gradients)
    )
    if not all(isinstance(y, Operand) for y in _listed(ys)):
        raise TypeError(f"gradients needs outputs of a graph, not {ys!r}")
    graph = graph_of(*_listed(ys))
    with graph.as_default(), graph.name_scope(name):
        targets: list[Any] = [y if isinstance(y, Output) else convert(y) for y in _listed(ys)]
        _check_places([*targets, *sources, *stops], graph)
        weights = (
            [None] * len(targets) if grad_ys is None else _listed(grad_ys) if isinstance(ys, list | tuple) else None
        )
        if weights is None:  # for a single y, a list may hold its weight or be that weight
            is_wrapped = isinstance(grad_ys, list | tuple) and len(grad_ys) == 1 and targets[0].shape != (1,)
            weights = (
                list(grad_ys) if is_wrapped or (operands_in([grad_ys]) and isinstance(grad_ys, list)) else [grad_ys]
            )
        if len(weights) != len(targets):
            raise ValueError(f"gradients got {len(weights)} grad_ys for {len(targets)} ys")
        seeds = [(y, seed_for(y, weight)) for y, weight in zip(targets, weights, strict=True)]
        return backpropagate(steps_behind(targets, set(stops), cross_bodies=True), seeds, sources, stops)


def _check_places(values: Sequence[Any], graph: Any) -> None:
    homes = [graph]
    while isinstance(homes[-1], Body):
        homes.append(homes[-1].outer)
    for value in values:
        if not isinstance(value, Output):
            raise TypeError(f"gradients needs outputs or variables of a graph, not {value!r}: use a tape")
        if value.graph not in homes:
            raise ValueError(f"{value!r} belongs to another graph than the ys")


def custom_gradient(function: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Decorates a function that gives `(results, gradient_function)`, so that it gives just the results.

    `gradient_function(*result_gradients)` gives a gradient for each positional argument. If the function reads
    trainable variables, it also takes `variables=` and gives `(argument_gradients, variable_gradients)`.
    """

    @functools.wraps(function)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        near = operands_in(nest.flatten(args))
        args = tuple(arg if _is_structure(arg) or not _is_value(arg) else convert(arg, near=near) for arg in args)
        handles: list[Any] = []

        def note_variables(call: Any, inputs: Sequence[Any], outputs: Any) -> None:
            handles.extend(x for x in inputs if x.dtype is dtypes.resource)

        with scopes.setting(scopes.recorders, (*scopes.recorders.get(), note_variables)):
            returned, gradient_function = function(*args, **kwargs)
        variables = list(dict.fromkeys(v for v in map(variable_of, handles) if v is not None and v.trainable))
        if variables and not any(
            p.name == "variables" or p.kind is p.VAR_KEYWORD
            for p in inspect.signature(gradient_function).parameters.values()
        ):
            raise TypeError(f"{function.__name__} reads variables, so its gradient function must take `variables=`")
        arguments = [leaf for leaf in nest.flatten(args) if isinstance(leaf, Operand)]
        results = [convert(leaf, near=arguments) for leaf in nest.flatten(returned)]

        def rule(op: Step, *gradients: Any) -> list[Any]:
            given = [
                filled_like(y, 0) if g is None and y.dtype in DIFFERENTIABLE else g
                for y, g in zip(op.outputs[: len(results)], gradients, strict=False)
            ]
            found, for_variables = (
                gradient_function(*given, variables=variables) if variables else (gradient_function(*given), [])
            )
            found = nest.flatten(found)
            if (len(found), len(for_variables)) != (len(arguments), len(variables)):
                raise ValueError(
                    f"The gradient function of {function.__name__} gave {len(found)} gradients for {len(arguments)} "
                    f"arguments, and {len(for_variables)} for {len(variables)} variables"
                )
            return [*[None] * len(results), *found, *for_variables]

        inputs = [*results, *arguments, *[variable.handle for variable in variables]]
        # The mark tells whoever differentiates an export of this graph that the op's own gradient is not the one meant.
        outputs = apply_traced(rule, "IdentityN", (inputs,), {"_gradient_op_type": "CustomGradient"}, None)
        return nest.pack(returned, [ops.identity(output) for output in outputs[: len(results)]])

    return decorated


def _is_structure(value: Any) -> bool:
    return nest.is_nested(value) and bool(operands_in(nest.flatten(value)))


def _is_value(value: Any) -> bool:
    """Anything else, such as the `self` of a method, is passed on as it is and gets no gradient."""
    return isinstance(value, Operand | int | float | complex | list | tuple) or hasattr(value, "__array__")
