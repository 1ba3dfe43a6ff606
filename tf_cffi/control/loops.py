"""`while_loop`."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..core import dtypes, nest, shapes
from ..core.body import Body
from ..core.dtypes import DType
from ..core.eager import EAGER
from ..core.graph import Graph
from ..core.operand import Operand, TensorLike
from ..core.operation import Output
from ..core.shapes import Shape
from ..dispatch import apply_traced, convert, target_of
from .branches import LOWERED, results_of, scalar

SAME: Any = object()


@dataclasses.dataclass
class Carried:
    """A value that goes from one iteration to the next."""

    position: int
    initial: Output
    current: Output
    following: Output
    final: Any = None


class Loop:
    """A While op in the making. Values can be added to what it carries while its body is traced.

    It also carries a list for every value inside the body, with that value from each iteration. A gradient can then use
    the very values of the forward pass, and needs no change to an op that a session may already have run. A run drops
    the lists that nothing reads.
    """

    def __init__(self, outer: Graph, name: str) -> None:
        self.outer, self.name = outer, name
        self.body = Body(outer, f"{name}_body")
        self.bodies = [self.body]
        self.carried: list[Carried] = []
        self.captures: list[Output] = []
        self.histories: dict[Output, Carried] = {}
        self._empty_lists: dict[DType, Operand] = {}
        self.counter = self.carry(0)

    def carry(self, initial: TensorLike, shape: Shape = SAME) -> Carried:
        """Adds a value, whose shape stays that of `initial` unless another is given."""
        with self.body.outside():
            start: Any = convert(initial)
        handle_data = start._handle_data if start.dtype is dtypes.resource else b""
        current = self.body.argument(start.dtype, start.shape if shape is SAME else shape, handle_data)
        if shapes.common([current.shape, start.shape]) != current.shape:
            raise ValueError(f"{start!r} does not have the invariant shape {current.shape}")
        self.carried.append(Carried(len(self.carried), start, current, current))
        return self.carried[-1]

    def collect(self, value: Any) -> Carried:
        """Adds a TensorList that gains `value` in each iteration."""
        if value.dtype not in self._empty_lists:
            with self.body.outside():
                self._empty_lists[value.dtype] = ops.empty_tensor_list(-1, -1, value.dtype)
        collected = self.carry(self._empty_lists[value.dtype])
        with self.body.tracing():
            collected.following = ops.tensor_list_push_back(collected.current, value)  # type: ignore[assignment]
        return collected

    def close(
        self, condition: Callable[[list[Output]], Operand], parallel_iterations: int = 10, differentiable: bool = True
    ) -> None:
        """Adds the op, which sets each carried value's `final`. `condition` gets all of them, the counter first."""
        test = Body(self.outer, f"{self.name}_condition")
        self.bodies.append(test)
        tested = [test.argument(item.current.dtype, item.current.shape) for item in self.carried]
        with test.tracing():
            verdict: Any = condition(tested[:])
        count = len(self.carried)
        if differentiable and self.body.keeps_values:
            self.histories = {value: self.collect(value) for value in self.body.inner_values()}
        with self.body.tracing():
            self.counter.following = ops.add_v2(self.counter.current, 1)  # type: ignore[assignment]

        self.captures = list(dict.fromkeys([*self.body.captures, *test.captures]))
        unchanged = [self.body.capture(value) for value in self.captures]
        arguments = [item.current for item in self.carried] + unchanged
        tested += [test.argument(dtypes.variant, ()) for _ in self.carried[count:]]
        attrs = {
            "body": self.body.define(arguments, [item.following for item in self.carried] + unchanged),
            "cond": test.define(
                tested + [test.capture(value) for value in self.captures], [test.after_effects(verdict)]
            ),
            "output_shapes": [argument.shape for argument in arguments],
            "parallel_iterations": parallel_iterations,
            **LOWERED,
        }
        op_type = "While" if self.body.effect or test.effect else "StatelessWhile"
        inputs = [item.initial for item in self.carried] + self.captures
        with self.body.outside(), self.outer.control_dependencies(self.body.outer_waits + test.outer_waits):
            outputs = apply_traced(self, op_type, (inputs,), attrs, self.name)
            finals = results_of(outputs, arguments[:count])
            if not differentiable:
                finals = [ops.stop_gradient(value) for value in finals]
        for item, final in zip(self.carried, [*finals, *outputs[count:]], strict=False):
            item.final = final


def advance(carried: Sequence[Carried], results: Sequence[Any], name: str) -> None:
    """Sets the values for the next iteration. TensorFlow checks neither dtypes nor shapes, and trusts the shapes."""
    for position, (item, result) in enumerate(zip(carried, results, strict=True)):
        try:
            item.following = convert(result, item.current.dtype)  # type: ignore[assignment]
        except TypeError as error:
            raise TypeError(f"Loop variable {position} of {name} changes its dtype: {error}") from None
        before, after = item.current.shape, item.following.shape
        if shapes.common([before, after]) != before:
            raise ValueError(
                f"Loop variable {position} of {name} has the shape {before}, but {after} after an iteration. "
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
    name = name or "while"

    def step(values: Sequence[Any]) -> list[Any]:
        result = body(*nest.pack(variables, values))
        if len(variables) == 1 and not (isinstance(result, list | tuple) and len(result) == 1):
            result = [result]
        return nest.flatten_like(variables, result, f"The loop variables and the body of {name}")

    def holds(counter: Any, values: Sequence[Any]) -> Operand:
        verdict = convert(cond(*nest.pack(variables, values)))
        if not verdict.dtype.is_bool:
            raise TypeError(f"The condition of {name} must give a boolean, not {verdict!r}")
        verdict = scalar(verdict, f"The condition of {name}")
        if maximum_iterations is None:
            return verdict
        limit = convert(maximum_iterations)
        return ops.logical_and(ops.less(ops.cast(counter, limit.dtype), limit), verdict)

    declared = [SAME] * len(initial)
    if shape_invariants is not None:
        invariants = shape_invariants if is_sequence else [shape_invariants]
        declared = list(map(shapes.as_shape, nest.flatten_like(variables, invariants, "shape_invariants")))
    outer = target_of([*initial, maximum_iterations])
    with outer.as_default(), outer.name_scope(name):
        if outer is EAGER:
            finals, counter = [convert(value) for value in initial], itertools.count()
            while holds(next(counter), finals):
                finals = [convert(value, old.dtype) for value, old in zip(step(finals), finals, strict=True)]
            finals = finals if back_prop else [ops.stop_gradient(value) for value in finals]
        else:
            loop = Loop(outer, name)
            carried = [loop.carry(value, shape) for value, shape in zip(initial, declared, strict=True)]
            with loop.body.tracing():
                advance(carried, step([item.current for item in carried]), name)
            loop.close(lambda values: holds(values[0], values[1:]), parallel_iterations, back_prop)
            finals = [item.final for item in carried]
    result = nest.pack(variables, finals)
    return result if is_sequence and (len(variables) > 1 or return_same_structure) else result[0]
