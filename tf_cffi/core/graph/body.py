"""Graphs that become functions: the bodies of branches, loops and `tf.function`."""

from __future__ import annotations

import contextlib
import enum
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast

from .. import dtypes, shapes
from ..behaviour import Behaviour
from ..dtypes import DType
from ..native import protos
from ..native.bindings import NULL, Pointer, checked, ffi, lib, own, read_proto
from ..opdefs import traits
from ..opdefs.definitions import Call, op_def
from ..operands import scopes
from ..operands.operand import Operand
from ..operands.target import Target
from ..shapes import Shape
from ..tensor import Tensor
from . import dependencies
from .graph import Graph
from .operation import Operation, Output

T = TypeVar("T")
_MAX_DEPTH = 32


class Effect(enum.IntEnum):
    """What an op does besides computing its outputs from its inputs."""

    NONE = 0
    UNORDERED = 1  # it has state of its own, as a random op has
    READS = 2
    WRITES = 3


def effect_of(op_type: str, is_stateful: bool) -> Effect:
    if not is_stateful:
        return Effect.READS if op_type in traits.FOLDABLE_IO else Effect.NONE
    if op_type in traits.READS_STATE:
        return Effect.READS
    return Effect.UNORDERED if op_type in traits.RANDOM or op_type in traits.LASTING_HANDLES else Effect.WRITES


def current_body() -> Body | None:
    """The body that is being traced."""
    return cast("Body | None", scopes.body.get())


def is_compiled(target: Target) -> bool:
    """Whether the ops that go here will be compiled by XLA."""
    return isinstance(target, Body) and target.is_compiled


def outermost(target: Target) -> Target:
    """The graph or eager context around all bodies."""
    while isinstance(target, Body):
        target = target.outer
    return target


@contextlib.contextmanager
def outside_blocks(graph: Target) -> Iterator[None]:
    """A block in which ops go to the top level of `graph`, whatever blocks the caller has open."""
    with scopes.setting(scopes.body, None), graph.as_default(), _unscoped(graph):
        yield


def _unscoped(graph: Target) -> contextlib.AbstractContextManager[object]:
    is_plain = scopes.of(graph) is scopes.NO_SCOPE
    return contextlib.nullcontext() if is_plain else scopes.changed(graph, **scopes.NO_SCOPE._asdict())


class Body(Graph):
    """A function in the making. Values from outside become extra arguments, and side effects keep their order."""

    is_traced = True

    def __init__(self, outer: Target, name: str, jit: bool = False) -> None:
        super().__init__()
        self.outer, self.name = outer, re.sub(r"\W", "_", name, flags=re.ASCII).strip("_") or "body"
        self.depth: int = outer.depth + 1 if isinstance(outer, Body) else 1
        if self.depth > _MAX_DEPTH:
            raise ValueError(f"Branches, loops and functions can be nested at most {_MAX_DEPTH} deep")
        self.running_on = outer.running_on if isinstance(outer, Graph) else {}
        self._seed: int | None = None if isinstance(outer, Body) else outer.seed
        self._inherits_seed = True
        self.uses_outer_seed = False
        self.captures: dict[Output | Tensor, Output] = {}  # from each value outside to the argument that stands for it
        self.captured: dict[Operand, Output | Tensor] = {}  # and back
        self.outer_waits: list[Operation] = []
        self.effect = Effect.NONE
        self.runs_all_effects = True  # otherwise, as in a graph, an op runs only if a result waits for it
        # For a gradient's body: the body that it differentiates, and how to get one of that body's values.
        self.forward: tuple[Body, Callable[[Output], Output]] | None = None
        self.is_compiled: bool = jit or is_compiled(outer)
        self._taken: dict[Operand, Output] = {}  # what `take` gave for each value: an argument or a copy
        self._last_write: list[Operation] = []
        self._reads: list[Operation] = []
        self.is_seeded = False  # whether it runs a random op that has a seed
        self.has_custom_gradient = False

    @property
    def seed(self) -> int | None:
        """Reading it marks the body as one that has to be traced again for another seed."""
        if not self._inherits_seed:
            return self._seed
        self.uses_outer_seed = True
        return self.outer.seed if isinstance(self.outer, Body) else self._seed

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self._seed, self._inherits_seed = seed, False

    @property
    def collections(self) -> dict[Any, list[Any]]:
        return self.outer.collections

    @property
    def root(self) -> Target:
        return outermost(self)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """A block in which every op goes here. Tapes outside see only the op that calls the function."""
        with scopes.setting(scopes.body, self), scopes.setting(scopes.recorders, ()):
            yield

    @contextlib.contextmanager
    def outside(self) -> Iterator[None]:
        """A block in which ops go to the graph around this one."""
        with scopes.setting(scopes.body, self.outer if isinstance(self.outer, Body) else None), self.outer.as_default():
            yield

    def argument(self, dtype: DType, shape: Shape, source: Operand | None = None) -> Output:
        """A new argument. For a resource, its `source` tells what it holds."""
        call = op_def("Placeholder").bind((), None, {"dtype": dtype, "shape": shape})
        with _unscoped(self):
            argument = self.add_operation(call, (), "argument").outputs[0]
        if dtype is dtypes.resource:
            argument.handle_data = getattr(source, "handle_data", b"")
        return argument

    def capture(self, value: Output | Tensor) -> Output:
        """The argument for a value of the graph around this one."""
        if value not in self.captures:
            self.captures[value] = self.argument(value.dtype, value.static_shape, value)
            self.captured[self.captures[value]] = value
        return self.captures[value]

    def take(self, value: Output | Tensor) -> Output:
        if not isinstance(value, Output) and (value.dtype.is_integer or value.dtype.is_bool) and value.size <= 16:
            return super().take(value)
        if value not in self._taken:
            with _unscoped(self):
                found = self._take_edge(value) if isinstance(value, Output) else self.take_from_outside(value)
            self._taken[value] = found
        return self._taken[value]

    def _take_edge(self, value: Output) -> Output:
        is_forward = self.forward is not None and value.graph is self.forward[0]
        if value.op.type == "Const" and (is_forward or self._is_plain_number(value)):
            value.graph.rely_on(value)
            constant = value.op.get_attr("value")
            return self.constant(constant.borrowed_array(), constant.dtype, None)
        if self.forward and is_forward:
            outer_value = self.forward[0].captured.get(value)
            return self.forward[1](value) if outer_value is None else self.take(outer_value)
        return self.take_from_outside(value)

    def take_from_outside(self, value: Output | Tensor) -> Output:
        """Captures a value through all the bodies between its place and this one."""
        if value.target is self.outer:
            return self.capture(value)
        if not isinstance(self.outer, Graph):
            if isinstance(value.target, Body):
                raise ValueError(f"{value!r} was made inside another branch, loop or function: return it to use it")
            raise ValueError(
                f"{value!r} belongs to a graph, but {self.name} is to run at once: call it with an argument of that "
                "graph, or inside `with graph.as_default()`"
            )
        with self.outside():
            value = self.outer.take(value)
        return self.take(value)

    def _is_plain_number(self, value: Output) -> bool:
        """Axes and shapes are of more use as constants. Anything that may need a gradient has to be an argument."""
        shape = value.static_shape
        is_small = value.dtype.is_integer and shapes.is_known(shape) and len(shape) <= 1 and sum(shape) <= 16
        return is_small and value.graph is self.outer and not value.op.control_inputs

    def get_tensor_by_name(self, name: str) -> Output:
        return self._looked_up(Graph.get_tensor_by_name, name)

    def get_operation_by_name(self, name: str) -> Operation:
        return self._looked_up(Graph.get_operation_by_name, name)

    def _looked_up(self, find: Callable[[Graph, str], T], name: str) -> T:
        """A program for TensorFlow 1 takes the default graph within a branch or loop for the one around it."""
        if Behaviour.is_v1 and current_body() is self and isinstance(self.root, Graph):
            with contextlib.suppress(KeyError):
                return find(self.root, name)
        return find(self, name)

    def as_operation(self, obj: Any) -> Operation:
        """To wait for something outside, the op that calls this function waits for it."""
        if getattr(obj, "graph", self) is self:
            return super().as_operation(obj)
        self.outer_waits.append(self.outer.as_operation(obj))
        with _unscoped(self):
            return self.add_operation(op_def("NoOp").bind((), None, {}), (), None)

    def add_operation(
        self,
        call: Call,
        inputs: Sequence[Output],
        name: str | None,
        controls: Sequence[Operation] = (),
        value: Pointer = NULL,
    ) -> Operation:
        bodies: Sequence[Body] = () if call.traced is None else call.traced.bodies
        effect = max(body.effect for body in bodies) if bodies else effect_of(call.type, call.definition.is_stateful)
        if effect is Effect.UNORDERED and (call.attrs.get("seed") or call.attrs.get("seed2")):
            self.is_seeded = True
            effect = Effect.READS  # or a loop's iterations would take their numbers from its sequence in any order
        self.effect = max(self.effect, effect)
        if call.traced is not None:
            self.is_seeded |= any(body.is_seeded for body in bodies)
            self.has_custom_gradient |= not bodies or any(body.has_custom_gradient for body in bodies)
        if effect < Effect.READS or not self.runs_all_effects:
            return super().add_operation(call, inputs, name, controls, value)
        earlier = self.pending_effects if effect is Effect.WRITES else self._last_write
        op = done = super().add_operation(call, inputs, name, [*controls, *earlier], value)
        if bodies:  # waiting for the op itself would keep all the values that it gives out for gradients
            done = self._identity(op.outputs[0], ()).op
        if effect is Effect.WRITES:
            self._last_write, self._reads = [done], []
        else:
            self._reads.append(done)
        return op

    @property
    def pending_effects(self) -> list[Operation]:
        """Once these have run, all reads and writes so far have."""
        return self._last_write + self._reads

    def _identity(self, value: Output, controls: Sequence[Operation]) -> Output:
        return super().add_operation(op_def("Identity").bind([value], None, {}), [value], None, controls).outputs[0]

    def after_effects(self, value: Output) -> Output:
        """The value, available only once the body's side effects are done."""
        return self._identity(value, self.pending_effects) if self.pending_effects else value

    def running_ops(self, results: Iterable[Output]) -> list[Operation]:
        """The ops that the results and the side effects need, oldest first. A call runs no others."""
        needed = set(dependencies.needed_ops([*results, *self.pending_effects]))
        return [op for op in self.get_operations() if op in needed or op.type == "Placeholder"]

    def inner_values(self, results: Iterable[Output]) -> list[Output]:
        """What a gradient may ask for, and cannot get from outside. A custom one may ask for anything."""
        ops = self._operations if self.has_custom_gradient else self.running_ops(results)
        values = [value for op in ops if op.type != "Const" for value in op.outputs if value not in self.captured]
        if self.is_compiled:  # XLA gives out neither lists nor strings
            return [value for value in values if not value.dtype.is_opaque and value.dtype is not dtypes.string]
        return [value for value in values if value.dtype is not dtypes.resource]

    def kept_values(self, results: Iterable[Output]) -> list[Output]:
        """The inner values that a branch or loop gives out. XLA has to be told their sizes."""
        return [
            value for value in self.inner_values(results) if not self.is_compiled or shapes.is_known(value.static_shape)
        ]

    def define(self, arguments: Sequence[Output], results: Sequence[Output]) -> str:
        """Adds the body as a function to the graph around it, and returns its name."""
        function = self.as_function(arguments, results)
        self.share_with(cast(Graph, self.outer), function)
        return function.signature.name

    def share_with(self, graph: Graph, function: protos.Message) -> None:
        """Adds a function made of this body to a graph, with the functions that it calls."""
        graph.add_functions([*self.functions.values(), function])
        graph.traced_bodies.update({**self.traced_bodies, function.signature.name: self})

    def as_function(self, arguments: Sequence[Output], results: Sequence[Output]) -> protos.Message:
        effects = self.pending_effects
        names = [ffi.new("char[]", b"effect_%d" % index) for index in range(len(effects))]
        stray = [op for op in self.get_operations() if op.type == "Placeholder" and op.name[:8] != "argument"]
        if stray:
            raise ValueError(f"The placeholder {stray[0].name!r} cannot be fed inside a function: make it outside")
        listed = set(arguments)
        ops = [op.native for op in self._operations if op.type != "Placeholder" or op.outputs[0] not in listed]
        function = checked(
            lib.TF_GraphToFunctionWithControlOutputs,
            *(self.native, f"fn_{self.name}".encode(), True, len(ops), ops),
            *(
                len(arguments),
                [edge.native for edge in arguments],
                len(results),
                [edge.native for edge in results],
                NULL,
            ),
            *(len(effects), [op.native for op in effects], names, NULL, NULL),
        )
        return protos.FunctionDef.FromString(
            read_proto(lib.TF_FunctionToFunctionDef, own(function, lib.TF_DeleteFunction))
        )
