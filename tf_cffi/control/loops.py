"""`while_loop`."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from .. import ops
from ..core import dtypes, nest, shapes
from ..core.dtypes import DType
from ..core.graph.body import Body
from ..core.graph.operation import Output
from ..core.operands.composite import CompositeArray, CompositeSpec, from_parts
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.shapes import Shape
from ..core.specs import ShapedSpec
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply_traced, constant_value, convert, target_of
from .branches import lowering, results_of, scalar
from .tensor_arrays import TensorArray

SAME: Any = object()
_MAX_LIST_SIZE = 2**31 - 1
IN_PARTS = (TensorArray, CompositeArray)  # a sparse gradient goes through a loop as a dense tensor


@dataclasses.dataclass(eq=False, repr=False)
class Carried:
    """A value that goes from one iteration to the next."""

    position: int
    initial: Operand
    current: Output
    following: Operand
    final: Operand = dataclasses.field(init=False)  # set when the loop is closed


class Loop:
    """A While op in the making. Values can be added to what it carries while its body is traced.

    It also carries a list for every value inside the body, with that value from each iteration. A gradient can then use
    the very values of the forward pass, and needs no change to an op that a session may already have run. A run drops
    the lists that nothing reads. XLA can hold lists only if it is told a `limit` for the number of iterations.
    """

    def __init__(self, outer: Target, name: str, limit: TensorLike | None = None) -> None:
        self.outer, self.name = outer, name
        self.body = Body(outer, f"{name}_body")
        self.bodies = [self.body]
        self._list_size = limit if self.body.is_compiled else -1
        self.carried: list[Carried] = []
        self.arguments: list[Output] = []  # of the closed body, one for each input of the op
        self.histories: dict[Output, Carried] = {}
        self._empty_lists: dict[DType, Operand] = {}
        self.counter = self.carry(0)

    def carry(self, initial: TensorLike, shape: Shape = SAME) -> Carried:
        """Adds a value, whose shape stays that of `initial` unless another is given."""
        with self.body.outside():
            start = convert(initial)
        current = self.body.argument(start.dtype, start.static_shape if shape is SAME else shape, start)
        if shapes.common([current.static_shape, start.static_shape]) != current.static_shape:
            raise ValueError(f"{start!r} does not have the invariant shape {current.static_shape}")
        self.carried.append(Carried(len(self.carried), start, current, current))
        return self.carried[-1]

    def collect(self, value: Operand) -> Carried:
        """Adds a TensorList that gains `value` in each iteration."""
        if value.dtype not in self._empty_lists:
            with self.body.outside():
                self._empty_lists[value.dtype] = ops.empty_tensor_list(-1, self._list_size, value.dtype)
        collected = self.carry(self._empty_lists[value.dtype])
        with self.body.tracing():
            collected.following = ops.tensor_list_push_back(collected.current, value)
        return collected

    def _results(self) -> list[Output]:
        return [cast(Output, item.following) for item in self.carried]

    def close(
        self, condition: Callable[[list[Output]], Operand], parallel_iterations: int = 10, differentiable: bool = True
    ) -> None:
        """Adds the op, which sets each carried value's `final`. `condition` gets all of them, the counter first."""
        test = Body(self.outer, f"{self.name}_condition")
        self.bodies.append(test)
        tested = [test.argument(item.current.dtype, item.current.static_shape) for item in self.carried]
        with test.tracing():
            verdict = cast(Output, condition(tested[:]))
        count = len(self.carried)
        if differentiable and self._list_size is not None:
            kept = self.body.kept_values(self._results())
            self.histories = {value: self.collect(value) for value in kept}
        with self.body.tracing():
            self.counter.following = ops.add_v2(self.counter.current, 1)

        captures = list(dict.fromkeys([*self.body.captures, *test.captures]))
        unchanged = [self.body.capture(value) for value in captures]
        self.arguments = arguments = [item.current for item in self.carried] + unchanged
        tested += [test.argument(dtypes.variant, ()) for _ in self.carried[count:]]
        attrs = {
            "body": self.body.define(arguments, self._results() + unchanged),
            "cond": test.define(tested + [test.capture(value) for value in captures], [test.after_effects(verdict)]),
            "output_shapes": [argument.static_shape for argument in arguments],
            "parallel_iterations": parallel_iterations,
            **lowering(self.body),
        }
        op_type = "While" if self.body.effect or test.effect else "StatelessWhile"
        inputs = [item.initial for item in self.carried] + captures
        with self.body.outside(), self.outer.control_dependencies(self.body.outer_waits + test.outer_waits):
            outputs = apply_traced(self, op_type, (inputs,), attrs, self.name)
            finals = results_of(outputs, arguments[:count])
            if not differentiable:
                finals = [ops.stop_gradient(value) for value in finals]
        for item, final in zip(self.carried, [*finals, *outputs[count:]], strict=False):
            item.final = final


def _in_place_of(old: Any, value: TensorLike) -> Any:
    """The next value of an eager loop's variable."""
    if type(value) is type(old) and value.dtype is old.dtype:
        return value
    if isinstance(old, IN_PARTS):
        raise TypeError(f"The loop variable {old!r} cannot become {value!r}")
    return convert(value, old.dtype)


def without_gradient(value: Any) -> Any:
    if isinstance(value, IN_PARTS):
        return value.with_parts([ops.stop_gradient(part) for part in value.parts])
    return ops.stop_gradient(value)


class LoopVariable:
    """A variable of a traced loop, which is carried as one tensor or as several."""

    def __init__(self, loop: Loop, initial: Any, invariant: Any) -> None:
        if isinstance(invariant, ShapedSpec):
            invariant = invariant.static_shape
        self._spec: CompositeSpec | None = None
        if isinstance(initial, TensorArray):
            self._spec = initial.covering([])
        elif isinstance(initial, CompositeArray):
            self._spec = initial.spec if invariant is SAME else cast(CompositeSpec, initial.spec.with_shape(invariant))
        if self._spec is None:
            self.carried = [loop.carry(initial, invariant if invariant is SAME else shapes.as_shape(invariant))]
        else:
            parts = zip(self._spec.parts_from(initial), self._spec.parts, strict=True)
            self.carried = [loop.carry(part, spec.static_shape) for part, spec in parts]
        with loop.body.tracing():
            self.current = self.made_of(iter([item.current for item in self.carried]))

    def made_of(self, parts: Iterator[Operand]) -> Any:
        return from_parts(self._spec, parts)

    @property
    def final(self) -> Any:
        """Its value after the closed loop."""
        return self.made_of(iter([item.final for item in self.carried]))

    def parts_after(self, result: Any) -> Sequence[TensorLike]:
        """The parts of what an iteration gives for it."""
        if self._spec is None:
            return [result]
        parts = self._spec.parts_from(result)
        if isinstance(result, TensorArray):
            self._spec = self.current.covering([result])
        elif shapes.common([self.current.static_shape, result.static_shape]) != self.current.static_shape:
            raise ValueError(f"The loop variable {self.current!r} becomes {result!r}: declare `shape_invariants`")
        return parts


def advance(variables: Sequence[LoopVariable], results: Sequence[TensorLike], name: str) -> None:
    """Sets the values for the next iteration. TensorFlow checks neither dtypes nor shapes, and trusts the shapes."""
    for position, (variable, result) in enumerate(zip(variables, results, strict=True)):
        for item, part in zip(variable.carried, variable.parts_after(result), strict=True):
            _advance_part(item, part, f"Loop variable {position} of {name}")


def _advance_part(item: Carried, result: TensorLike, label: str) -> None:
    try:
        item.following = convert(result, item.current.dtype)
    except TypeError as error:
        raise TypeError(f"{label} changes its dtype: {error}") from None
    before, after = item.current.static_shape, item.following.static_shape
    if shapes.common([before, after]) != before:
        raise ValueError(
            f"{label} has the shape {before}, but {after} after an iteration. "
            "Declare what may change in `shape_invariants`, or fix the shape with `set_shape`."
        )


def while_loop(
    cond: Callable[..., TensorLike],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: TensorLike | None = None,
    return_same_structure: bool = False,
) -> Any:
    """Repeats `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds, and gives the last values.

    A variable keeps its shape unless `shape_invariants`, which has the same structure, gives a looser one. A single
    variable comes back by itself unless `return_same_structure` is set. `swap_memory` is accepted and has no effect.
    """
    if not (callable(cond) and callable(body)):
        raise TypeError("The condition and the body of while_loop must be functions")
    if parallel_iterations < 1:
        raise ValueError(f"parallel_iterations must be positive, not {parallel_iterations}")
    is_sequence = isinstance(loop_vars, list | tuple)
    variables = loop_vars if is_sequence else [loop_vars]
    initial = nest.flatten(variables)
    if not initial:
        raise ValueError("while_loop needs at least one loop variable")
    anchors = [value.operands if isinstance(value, TensorArray) else value for value in initial]
    name, outer = name or "while", target_of([*anchors, maximum_iterations])
    is_flat = not any(map(nest.is_nested, variables))  # which spares each eager iteration the walks through structures

    def step(values: Sequence[Operand]) -> Sequence[TensorLike]:
        result = body(*(values if is_flat else nest.pack(variables, values)))
        has_length = isinstance(result, (list, tuple)) and len(result) == len(variables)
        if is_flat and has_length:
            return result
        if len(variables) == 1 and not has_length:
            result = [result]
        return nest.flatten_like(variables, result, f"The loop variables and the body of {name}")

    def holds(values: Sequence[Operand]) -> Operand:
        verdict = cond(*(values if is_flat else nest.pack(variables, values)))
        if type(verdict) is Tensor and outer is EAGER and verdict.dtype is dtypes.bool_ and not verdict.static_shape:
            return verdict
        verdict = convert(verdict)
        if verdict.dtype is not dtypes.bool_:
            raise TypeError(f"The condition of {name} must give a boolean, not {verdict!r}")
        return scalar(verdict, f"The condition of {name}")

    def goes_on(traced: Sequence[LoopVariable], values: Sequence[Operand]) -> Operand:
        counter, parts = values[0], iter(values[1:])
        verdict = holds([variable.made_of(parts) for variable in traced])
        if maximum_iterations is None:
            return verdict
        limit = convert(maximum_iterations)
        return ops.logical_and(ops.less(ops.cast(counter, limit.dtype), limit), verdict)

    declared = [SAME] * len(initial)
    if shape_invariants is not None:
        invariants = shape_invariants if is_sequence else [shape_invariants]
        declared = nest.flatten_like(variables, invariants, "shape_invariants")
    with outer.as_default(), outer.name_scope(name):
        if outer is EAGER:
            finals: list[Any] = [value if isinstance(value, IN_PARTS) else convert(value) for value in initial]
            limit = math.inf if maximum_iterations is None else int(maximum_iterations)
            for count in itertools.count():
                if not holds(finals) or count >= limit:  # as in a graph, the condition runs once more than the body
                    break
                finals = [_in_place_of(old, value) for value, old in zip(step(finals), finals, strict=True)]
            finals = finals if back_prop else [without_gradient(value) for value in finals]
        else:
            known = None if maximum_iterations is None else constant_value(maximum_iterations)
            loop = Loop(outer, name, None if known is None else np.int32(known.clip(0, _MAX_LIST_SIZE)))
            traced = [LoopVariable(loop, value, shape) for value, shape in zip(initial, declared, strict=True)]
            with loop.body.tracing():
                advance(traced, step([variable.current for variable in traced]), name)
            loop.close(functools.partial(goes_on, traced), parallel_iterations, back_prop)
            finals = [variable.final for variable in traced]
    result = nest.pack(variables, finals)
    return result if is_sequence and (len(variables) > 1 or return_same_structure) else result[0]
