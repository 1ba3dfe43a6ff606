"""`cond` and `switch_case`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from .. import ops
from ..api.arguments import either
from ..core import dtypes, nest, shapes
from ..core.dtypes import DType
from ..core.graph.body import Body
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.operands.composite import Composite, from_parts
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.shapes import Shape
from ..core.tensor import Tensor
from ..dispatch import apply_traced, constant, convert, graph_of


def lowering(body: Body) -> dict[str, bool]:
    """Attributes that make an op three times as fast, and let a run drop its unused outputs. XLA cannot take them."""
    return {"_lower_using_switch_merge": not body.is_compiled}


class Branches:
    """Bodies of which one runs, as one op.

    Besides the results, the op gives out every value inside the bodies. A gradient can then use the very values of the
    forward pass, and needs no change to an op that a session may already have run.
    """

    def __init__(self, outer: Graph, names: Sequence[str], runs_all_effects: bool = True) -> None:
        self.outer = outer
        self.bodies = [Body(outer, name) for name in names]
        for body in self.bodies:  # a body that keeps its effects in order needs that of the branches in it too
            body.runs_all_effects = runs_all_effects or (isinstance(outer, Body) and outer.runs_all_effects)
        self.captures: list[Output | Tensor] = []
        self.outputs: list[list[Output]] = []  # for each body, what it gives for each output of the op
        self.positions: dict[Output, int] = {}  # which output of the op has a body's inner value

    def _close(self, results: Sequence[Sequence[Output]]) -> list[str]:
        """Defines the functions, given each body's results, and returns their names."""
        self.captures = list(dict.fromkeys(value for body in self.bodies for value in body.captures))
        inner = [value for body, own in zip(self.bodies, results, strict=True) for value in body.kept_values(own)]
        count = max(len(results[0]), 1)  # side effects need an output to wait for
        self.positions = {value: count + index for index, value in enumerate(inner)}
        names = []
        for body, own in zip(self.bodies, results, strict=True):
            filler = functools.cache(unused_value)
            with body.tracing():
                outputs = [body.after_effects(value) for value in own or [unused_value()]]
                outputs += [  # XLA needs the same shapes from all branches
                    value
                    if value.graph is body
                    else filler(value.dtype, value.static_shape if body.is_compiled else ())
                    for value in inner
                ]
            self.outputs.append(outputs)
            names.append(body.define([body.capture(value) for value in self.captures], self.outputs[-1]))
        return names

    def choose(self, selector: Operand, given: Sequence[Sequence[Operand]], name: str) -> list[Operand]:
        """Adds the op and gives its results. A boolean selects the first body if true; an integer, by position."""
        results = cast("Sequence[Sequence[Output]]", given)  # as all that is made in a body
        names = self._close(results)
        output_shapes = [
            shapes.common([value.static_shape for value in same]) for same in zip(*self.outputs, strict=True)
        ]
        attrs: dict[str, object] = {"Tout": [value.dtype for value in self.outputs[0]], "output_shapes": output_shapes}
        attrs |= lowering(self.bodies[0])
        if selector.dtype.is_bool:
            op_type, attrs["then_branch"], attrs["else_branch"] = "If", *names
        else:
            op_type, attrs["branches"] = "Case", names
        prefix = "" if any(body.effect for body in self.bodies) else "Stateless"
        with self.outer.control_dependencies([op for body in self.bodies for op in body.outer_waits]):
            outputs = apply_traced(self, prefix + op_type, (selector, self.captures), attrs, name)
        return results_of(outputs, results[0] or self.outputs[0][:1])


def results_of(outputs: Sequence[Output], inner: Sequence[Output]) -> list[Operand]:
    """The first outputs of a functional op. Fetching one directly would compute all the others too."""
    results = []
    for output, source in zip(outputs, inner, strict=False):
        if source.dtype is dtypes.resource:
            output.handle_data = source.handle_data
        results.append(ops.identity(output))
    return results


def unused_value(dtype: DType = dtypes.bool_, shape: Shape = ()) -> Output:
    if dtype is dtypes.variant:
        return cast(Output, ops.empty_tensor_list(-1, -1, dtypes.float32))
    zero = constant(b"" if dtype is dtypes.string else np.zeros((), dtype.numpy), dtype)
    return cast(Output, ops.fill(shape, zero) if shape else zero)


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """The result of `true_fn()` or `false_fn()`. Only the chosen one runs, with all its side effects.

    Both must give the same structure and dtypes. Unless `strict` is set, a list of one result is unpacked.
    `fn1` and `fn2` are older names of the two functions.
    """
    functions = [either("true_fn", true_fn, "fn1", fn1), either("false_fn", false_fn, "fn2", fn2)]
    return unless_strict(branch(as_predicate(pred), functions, name or "cond"), strict)


def as_predicate(pred: TensorLike) -> Operand:
    predicate = convert(pred)
    if not predicate.dtype.is_bool:
        raise TypeError(f"cond needs a boolean, not {predicate!r}")
    return scalar(predicate, "The predicate of cond")


def unless_strict(result: Any, strict: bool) -> Any:
    return result[0] if not strict and type(result) in (list, tuple) and len(result) == 1 else result


def switch_case(
    branch_index: TensorLike,
    branch_fns: Sequence[Any] | Mapping[int, Callable[[], Any]],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """The result of the function with this index. Any other index gives `default`, or else the last function.

    `branch_fns` is a list of functions, or pairs or a dict of the indices from 0 up and their functions.
    """
    pairs = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    numbered = dict(enumerate(pairs)) if all(map(callable, pairs)) else dict(pairs)
    if not pairs or sorted(numbered) != list(range(len(pairs))):
        raise ValueError(f"switch_case needs branches numbered from 0 without gaps or repeats, not {sorted(numbered)}")
    functions = [numbered[index] for index in range(len(pairs))] + [default] * (default is not None)
    index = scalar(convert(branch_index), "The index of switch_case")
    if not index.dtype.is_integer:
        raise TypeError(f"switch_case needs an integer index, not {index!r}")
    if index.dtype is not dtypes.int32:
        index = ops.cast(ops.maximum(ops.minimum(ops.cast(index, dtypes.int64), len(functions)), -1), dtypes.int32)
    return branch(index, functions, name or "switch_case")


def scalar(value: Operand, role: str) -> Operand:
    """The ops would take any array that is not empty for true."""
    if value.static_shape == ():
        return value
    if any(size not in (1, None) for size in value.static_shape or ()):
        raise ValueError(f"{role} must be a single value, not one of shape {value.static_shape}")
    return ops.reshape(value, np.zeros(0, np.int32))


def branch(selector: Operand, functions: Sequence[Any], name: str, runs_all_effects: bool = True) -> Any:
    """The result of one function. A boolean selects the first if true; an integer, by position.

    What the functions put in collections is replaced there by further results, so that it can be used outside.
    """
    if not all(map(callable, functions)):
        raise TypeError(f"The branches of {name} must be functions without arguments, such as `lambda: x + 1`")
    if isinstance(selector, Tensor):
        index = int(not selector) if selector.dtype.is_bool else int(selector)
        result = functions[index if 0 <= index < len(functions) else -1]()
        return nest.map_structure(
            lambda leaf: leaf if isinstance(leaf, Tensor | Composite | None) else convert(leaf, near=[selector]), result
        )
    outer = graph_of(selector)
    with outer.as_default(), outer.name_scope(name):
        branches = Branches(outer, [f"{name}_{index}" for index in range(len(functions))], runs_all_effects)
        sizes = {key: len(items) for key, items in outer.collections.items()}
        returned = []
        for body, function in zip(branches.bodies, functions, strict=True):
            with body.tracing():
                returned.append(function())
        leaves = [nest.flatten_like(returned[0], result, f"The branches of {name}") for result in returned]
        results: list[list[Operand]] = [[] for _ in functions]
        examples = [_add_result(branches.bodies, same, results, name) for same in zip(*leaves, strict=True)]
        collected = [
            (items, index)
            for key, items in list(outer.collections.items())
            for index in range(sizes.get(key, 0), len(items))
            if isinstance(items[index], Output | Operation) and items[index].graph in branches.bodies
        ]
        for items, index in collected:
            _add_collected(branches.bodies, items[index], results)
        outputs = branches.choose(selector, results, name)
        for (items, index), output in zip(collected, outputs[len(outputs) - len(collected) :], strict=True):
            items[index] = output if isinstance(items[index], Output) else output.op
        remaining = iter(outputs)
        found = [leaf and outputs[0].op if _is_no_value(leaf) else from_parts(leaf, remaining) for leaf in examples]
        return nest.pack(returned[0], found)


def flag_after(graph: Graph, op: Operation, value: bool = True) -> Operand:
    """A boolean that waits for the operation."""
    with graph.control_dependencies([op]):
        return ops.identity(constant(value))


def _add_collected(bodies: Sequence[Body], item: Output | Operation, results: list[list[Operand]]) -> None:
    """The branches that do not have the item give zeros in its place."""
    with cast(Body, item.graph).tracing():
        value = item if isinstance(item, Output) else flag_after(item.graph, item)
    for body, converted in zip(bodies, results, strict=True):
        with body.tracing():
            shape = value.static_shape and tuple(size or 0 for size in value.static_shape)
            converted.append(value if body is item.graph else unused_value(value.dtype, shape))


def _is_no_value(leaf: object) -> bool:
    return leaf is None or isinstance(leaf, Operation)


def _parts_in(body: Body, value: Composite) -> list[Operand]:
    with body.tracing():
        return value.parts


def _add_result(bodies: Sequence[Body], leaves: Sequence[Any], results: list[list[Operand]], name: str) -> Any:
    """Converts what each branch gives at one place of the structure. Gives an example of the result there."""
    if any(map(_is_no_value, leaves)):
        if not _is_no_value(leaves[0]) or (
            any(leaf is None for leaf in leaves) and any(isinstance(leaf, Operand) for leaf in leaves)
        ):
            raise TypeError(f"The branches of {name} must all give a tensor, or none: they give {leaves}")
        for body, leaf in zip(bodies, leaves, strict=True):
            if leaf is not None:
                body.as_operation(leaf)  # if it is from outside, the branches wait for it
        return leaves[0]
    if all(isinstance(leaf, Composite) for leaf in leaves):
        parts = list(map(_parts_in, bodies, leaves))
        kinds = {(type(leaf.spec), *[part.dtype for part in own]) for leaf, own in zip(leaves, parts, strict=True)}
        if len(kinds) == 1:  # composites that match stay as they are
            for same in zip(*parts, strict=True):
                _add_result(bodies, same, results, name)
            return leaves[0].covering(leaves[1:])
    dtype = next((operand.dtype for operand in operands_in(leaves)), None)
    for body, leaf, converted in zip(bodies, leaves, results, strict=True):
        with body.tracing():
            try:
                converted.append(convert(leaf, dtype))
            except TypeError as error:
                raise TypeError(f"The branches of {name} must give the same dtypes: {error}") from None
        dtype = converted[-1].dtype
    return results[0][-1]
