"""The flow of data to some tensors of a stored graph, with function calls replaced by their bodies."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ...core import shapes
from ...core.native.protos import Message
from ...core.opdefs import traits
from ...core.shapes import Shape
from ...core.traversal import reachable
from ...graphdef import inner_names
from ...graphdef.edges import Edge, data_inputs, source_name
from ...graphdef.library import callee, functions_of
from .outline import Outline

_PASS_THROUGH = ("Identity", "IdentityN", "ReadVariableOp")


@dataclass(eq=False)
class Step:
    """A node. One in a function makes a step for each call, named within the scope of that call."""

    full_name: str
    node: Message
    inputs: list[Step] = field(default_factory=list)
    consumers: list[Step] = field(default_factory=list)

    @property
    def name(self) -> str:
        return inner_names.shown_name(self.full_name)

    @property
    def shape(self) -> Shape:
        """Of its only output, or of the variable that it is, if the file records that."""
        attrs = self.node.attr
        if self.node.op == "Const":
            return shapes.from_proto(attrs["value"].tensor.tensor_shape)
        if self.node.op in traits.VARIABLES:
            return shapes.from_proto(attrs["shape"].shape)
        recorded: Message = attrs["_output_shapes"].list.shape if "_output_shapes" in attrs else ()
        return shapes.from_proto(recorded[0]) if len(recorded) == 1 else None


@dataclass(eq=False)
class _Body:
    """The graph itself, or one call of a function."""

    nodes: dict[str, Message]
    scope: str = ""
    caller: _Body | None = None
    arguments: dict[str, str] = field(default_factory=dict)
    stack: tuple[str, ...] = ()
    calls: dict[str, _Body] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)


class Flow:
    """`ends` has the step of each input and output. Identities, reads and control dependencies are passed over."""

    def __init__(self, outline: Outline, inputs: Collection[str], outputs: Iterable[str]) -> None:
        self._functions = functions_of(outline.graph_def)
        self._top = _Body(outline.nodes)
        self._fed = {source_name(name) for name in inputs}
        self._found: list[tuple[_Body, Step]] = []
        self.ends = {name: self._source(self._top, name) for name in (*inputs, *outputs)}
        for body, step in self._found:  # it grows on the way
            for reference in () if self._is_fed(body, step.node) else data_inputs(step.node.input):
                step.inputs.append(source := self._source(body, reference))
                source.consumers.append(step)
        self.steps = [step for _, step in self._found]

    def find(self, text: str) -> Step:
        """The step with this name or ending, or the last of this scope."""
        steps, name = {step.full_name: step for step in self.steps}, text.partition(":")[0]
        computed = [step.full_name for step in downstream(step for step in self.steps if step.node.name in self._fed)]
        found = inner_names.matching({key: step.node.op for key, step in steps.items()}, name) or [
            member
            for members in inner_names.scopes(computed, name).values()
            for member in members
            if not {consumer.full_name for consumer in steps[member].consumers} <= set(members)
            or not steps[member].consumers
        ]
        if not found:
            raise ValueError(
                f"The graph has no node {name!r}. The closest names are: {inner_names.listing(steps, name)}"
            )
        if len(found) > 1:
            raise inner_names.ambiguous(text, found)
        return steps[found[0]]

    def _is_fed(self, body: _Body, node: Message) -> bool:
        return body is self._top and node.name in self._fed

    def _source(self, body: _Body, reference: str) -> Step:
        passed = set()
        while (body, reference) not in passed:
            passed.add((body, reference))
            if body.caller and reference in body.arguments:
                body, reference = body.caller, body.arguments[reference]
                continue
            node, index = body.nodes.get(source_name(reference)), max(Edge.parse(reference).port, 0)
            if node is None:
                raise ValueError(f"The graph is damaged: it has no node {source_name(reference)!r}")
            if self._is_fed(body, node):
                return self._step(body, node)
            if node.op in _PASS_THROUGH and index < len(node.input):
                reference = node.input[index]
                continue
            function = callee(node, self._functions)
            if function is None or function.signature.name in body.stack:
                return self._step(body, node)
            results = [output.name for output in function.signature.output_arg]
            # Inside a function, a call by the function's own name has named results: `call:result:0`.
            named = reference.split(":")[1] if node.op not in traits.CALLS and reference.count(":") == 2 else None
            if not named and index >= len(results):
                return self._step(body, node)
            body, reference = self._enter(body, node, function), function.ret[named or results[index]]
        raise ValueError(f"The graph is damaged: {reference!r} is its own input")

    def _enter(self, body: _Body, call: Message, function: Message) -> _Body:
        if call.name not in body.calls:
            body.calls[call.name] = _Body(
                {node.name: node for node in function.node_def},
                f"{body.scope}{call.name}/",
                body,
                dict(zip([argument.name for argument in function.signature.input_arg], call.input, strict=False)),
                (*body.stack, function.signature.name),
            )
        return body.calls[call.name]

    def _step(self, body: _Body, node: Message) -> Step:
        if node.name not in body.steps:
            body.steps[node.name] = Step(body.scope + node.name, node)
            self._found.append((body, body.steps[node.name]))
        return body.steps[node.name]


def upstream(starts: Iterable[Step]) -> list[Step]:
    return reachable(starts, lambda step: step.inputs)


def downstream(starts: Iterable[Step]) -> list[Step]:
    return reachable(starts, lambda step: step.consumers)
