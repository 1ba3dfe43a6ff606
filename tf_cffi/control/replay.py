"""Applies stored nodes again, with their calls inlined and their branches and loops traced anew."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, cast

from .. import ops
from ..core import dtypes, shapes
from ..core.function_calls import close_over, referenced_names
from ..core.graph import dependencies
from ..core.graph.body import Effect, effect_of
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs import attrs, traits
from ..core.opdefs.definitions import op_def
from ..core.operands.operand import Operand
from ..dispatch import apply_traced, convert, graph_of
from ..graphdef import saved_gradients
from ..graphdef.flat_graph import Node
from ..graphdef.function_body import FunctionBody
from ..graphdef.library import callee
from ..variables import variable_of
from .branches import Branches, scalar
from .loops import Loop

Functions = Mapping[str, Message]
Values = dict[str, Sequence[Operand]]  # the outputs of each node of a function
Frames = Mapping[str, Values]  # by the name of the function

# Running these once more changes nothing.
_REPEATABLE = frozenset(
    {"If", "Case", "While", "StatefulPartitionedCall", "Assert", "CheckNumerics", "CheckNumericsV2"}
    | {"HashTableV2", "VarHandleOp"}
)
# What each read of a variable comes to, given the node, the variable's value and the other inputs.
_READS: dict[str, Callable[..., Operand]] = {
    "ReadVariableOp": lambda node, value: value,
    "ResourceGather": lambda node, value, at: ops.gather_v2(value, at, *[node.attr["batch_dims"].i] * 2),
    "ResourceGatherNd": lambda node, value, at: ops.gather_nd(value, at),
    "VariableShape": lambda node, value: ops.shape(value, attrs.decode(node.attr["out_type"])),
    "VarIsInitializedOp": lambda node, value: convert(True, near=[value]),
}


def unrepeatable_types(operations: Sequence[Operation]) -> list[str]:
    """The types of the random ops and side effects among these ops and in the functions that they call."""
    effects = {
        name: effect_of(name, op_def(name).is_stateful) for name in dependencies.op_types(operations) - _REPEATABLE
    }
    return sorted(name for name, effect in effects.items() if effect in (Effect.UNORDERED, Effect.WRITES))


def values_of_variables(inputs: Sequence[Operand]) -> dict[int, Operand]:
    """Reads the inputs that are handles of variables, and gives the values by position."""
    handles = {index: x for index, x in enumerate(inputs) if x.dtype is dtypes.resource}
    held = {index: protos.HANDLE_DATA.FromString(getattr(x, "handle_data", b"")) for index, x in handles.items()}
    return {
        index: ops.read_variable_op(handle, dtypes.from_enum(held[index].shape_and_type[0].dtype))
        for index, handle in handles.items()
        if variable_of(handle) is not None or (isinstance(handle, Output) and handle.op.type == "VarHandleOp")
    }


def gradient_override(node: Message) -> str | None:
    """The name under which the node's gradient rule is registered, if its maker replaced that of its type."""
    name = node.attr["_gradient_op_type"].s.decode() if "_gradient_op_type" in node.attr else None
    return None if name is None or name.startswith("PartitionedCall") else name  # TensorFlow's mark on any call


def replay(node: Message, inputs: Sequence[Operand], functions: Functions) -> list[Operand]:
    """The outputs of a copy of `node` on other inputs, in which a variable's value may stand for its handle.

    It may read state, but its effects are not kept in order.
    """
    return Replay(functions).outputs(node, inputs)


class SavedRule(NamedTuple):
    """The custom gradient that an IdentityN was saved with, as its `Call.traced`."""

    name: str
    gradient: saved_gradients.SavedGradient
    replay: Replay
    frames: Frames
    bodies: tuple[()] = ()

    def gradients(self, grads: Sequence[Operand]) -> list[Operand | None]:
        arguments = [*grads, *map(self._captured, self.gradient.captures)]
        results = iter(self.replay.run(self.gradient.function, arguments, {}))
        return [next(results) if is_given else None for is_given in self.gradient.gives]

    def _captured(self, places: Sequence[saved_gradients.Place]) -> Operand:
        for function, name, port in places:
            if name in self.frames.get(function, ()):
                return self.frames[function][name][port]
        raise ValueError(f"The saved gradient {self.name!r} needs a tensor that is not a part of this call")


class Replay:
    """The work of `replay`. A subclass may apply some nodes in another way."""

    def __init__(self, functions: Functions) -> None:
        self.functions = dict(functions)

    def outputs(self, node: Message, inputs: Sequence[Operand]) -> list[Operand]:
        with graph_of(*inputs).as_default():
            return self.apply(Node(node), [convert(value) for value in inputs], {})

    def call(self, name: str, arguments: Sequence[Operand], frames: Frames) -> list[Operand]:
        """For a branch or a loop, whose results have to be its own even if it only hands them on."""
        return [convert(value) for value in self.run(self.functions[name], arguments, frames)]

    def run(self, function: Message, arguments: Sequence[Operand], frames: Frames) -> list[Operand]:
        """The results of a function. `frames` has the values of the calls that it is inside of."""
        if function.signature.name in frames:
            raise ValueError(f"{function.signature.name} calls itself, so it cannot be inlined")
        body = FunctionBody(function, self.functions)
        values: Values = {edge.node: [value] for edge, value in zip(body.arguments, arguments, strict=True)}
        frames = {**frames, function.signature.name: values, saved_gradients.OWN_FUNCTION: values}
        has_switches = body.has_frames()
        for node in body.in_order():
            if node.op in traits.CLOSES_LOOP or any(edge.node not in values for edge in node.inputs):
                raise ValueError(f"{function.signature.name} has a TensorFlow 1 loop, which has no gradient")
            inputs = [values[name][port] for name, port in node.inputs]
            if has_switches and node.controls:  # they tell which branch the node is in
                pivots = [value for edge in node.controls for value in values[edge.node][:1]]
                with graph_of(*inputs).control_dependencies(pivots):
                    values[node.name] = self.apply(node, inputs, frames)
            else:
                values[node.name] = self.apply_in(body, node, inputs, frames)
            _restore_shapes(node, values[node.name])
        return [values[name][port] for name, port in body.results]

    def apply_in(self, body: FunctionBody, node: Node, inputs: list[Operand], frames: Frames) -> list[Operand]:
        return self.apply(node, inputs, frames)

    def apply(self, node: Node, inputs: list[Operand], frames: Frames) -> list[Operand]:
        kind, override = node.op.removeprefix("Stateless"), gradient_override(node.proto)
        if kind in ("If", "Case"):
            return self._branches(node, inputs, frames)
        if kind == "While":
            return self._loop(node, inputs, frames)
        if override is None and (function := callee(node, self.functions)) is not None:
            return self.run(function, inputs, frames)
        if override and (saved := saved_gradients.read(node)):
            rule = SavedRule(override, saved, self, frames)
            return list(apply_traced(rule, "IdentityN", (inputs,), {"_gradient_op_type": override}, None))
        if node.op == "IdentityN" and override is None:
            return inputs
        if node.op == "Identity" and node.attr["T"].type == dtypes.resource.enum:
            return inputs
        if node.op == "Switch" and override is None:
            return list(ops.switch(inputs[0], inputs[1]))
        if node.op == "NoOp":
            return []
        if node.op in _READS and inputs[0].dtype is not dtypes.resource:
            return [_READS[node.op](node, *inputs)]
        graph, called = graph_of(*inputs), close_over(referenced_names(node), self.functions) & self.functions.keys()
        graph.add_functions([self.functions[name] for name in sorted(called)])
        return list(graph.copy_node(node.proto, cast("list[Output]", inputs)))

    def _branches(self, node: Node, inputs: Sequence[Operand], frames: Frames) -> list[Operand]:
        selector, *arguments = inputs
        is_case = "branches" in node.attr
        callees = (
            node.attr["branches"].list.func if is_case else [node.attr[k].func for k in ("then_branch", "else_branch")]
        )
        branches = Branches(cast(Output, selector).graph, [each.name for each in callees])
        results = []
        for body, each in zip(branches.bodies, callees, strict=True):
            with body.tracing():
                results.append(self.call(each.name, arguments, frames))
        return branches.choose(scalar(selector, "The selector of a stored branch"), results, "branch")

    def _loop(self, node: Node, inputs: Sequence[Operand], frames: Frames) -> list[Operand]:
        body, declared = self.functions[node.attr["body"].func.name], attrs.decode(node.attr["output_shapes"])
        unchanged = _unchanged(FunctionBody(body, self.functions))
        loop = Loop(graph_of(*inputs), "while")
        carried = {
            index: loop.carry(
                value,
                shapes.common([declared[index], value.static_shape])
                if declared and value.static_shape is not None
                else None,
            )
            for index, value in enumerate(inputs)
            if not unchanged[index]
        }

        def with_carried(values: Sequence[Operand]) -> list[Operand]:
            return list((dict(enumerate(inputs)) | dict(zip(carried, values, strict=True))).values())

        with loop.body.tracing():
            results = self.call(body.signature.name, with_carried([item.current for item in carried.values()]), frames)
        for index, item in carried.items():
            item.following = results[index]
        loop.close(lambda values: self.call(node.attr["cond"].func.name, with_carried(values[1:]), frames)[0])
        return with_carried([item.final for item in carried.values()])


def _restore_shapes(node: Node, outputs: Sequence[Operand]) -> None:
    """The exporter knew shapes that inference does not find again, such as those of a TensorList's elements."""
    if "_output_shapes" in node.attr and node.op.startswith("TensorList"):
        for output, shape in zip(outputs, attrs.decode(node.attr["_output_shapes"]), strict=False):
            if output.static_shape is None:
                output.set_shape(shape)


def _unchanged(body: FunctionBody) -> list[bool]:
    """For each value of a loop, whether the body only hands it on."""
    sources = [body.source(result, ["Identity"], past_roots=True) for result in body.results]
    return [source == argument for source, argument in zip(sources, body.arguments, strict=True)]
