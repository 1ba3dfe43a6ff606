"""Rewrites nodes that use variables so that they use plain values instead, inside the functions they call too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from ...core import dtypes
from ...core.native import protos
from ...core.native.protos import Message
from ...core.opdefs import traits
from ...core.opdefs.definitions import Argument, op_def
from ..edges import Edge
from ..flat_graph import FlatGraph, Node
from ..function_body import FunctionBody

# For each op that calls functions: its type attribute for the arguments, and how many inputs precede them.
_CALLERS = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), ("Tin", 0)),
    **dict.fromkeys(("If", "StatelessIf", "Case", "StatelessCase"), ("Tin", 1)),
    **dict.fromkeys(("While", "StatelessWhile"), ("T", 0)),
}
# The inputs by which other ops, such as those of datasets, give their one function its last arguments.
_CAPTURES = ("other_arguments", "captured_inputs", "captured_tensors")
_PASSERS = {"Identity": 1, "Enter": 1, "Switch": 2}  # and the number of their outputs
_RELAYS = {*_CALLERS, *_PASSERS, *[f"Ref{name}" for name in _PASSERS], "IdentityN"}  # all that can hand a variable on
_READERS = {
    "ReadVariableOp": ("Identity", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
    "VariableShape": ("Shape", "T"),
}


def make_variables_constant(
    graph: FlatGraph, read: Callable[[list[Node]], Sequence[object]], only: list[Node] | None = None
) -> None:
    """`read` gives the values of variables. Each function gains a copy for each way in which it is given some."""
    variables = graph.of_type(*traits.VARIABLES) if only is None else only
    _Rewriter(graph.functions).rewrite(graph, {node.output: node.attr["dtype"].type for node in variables})
    for node, value in zip(variables, read(variables), strict=True):
        graph.make_constant(node, value, node.get("dtype")).proto.device = ""
        graph.connect(node, controls=())


def refuse_change(node: Node) -> NoReturn:
    raise ValueError(f"Cannot freeze a model that changes its variables, as {node.op} {node.name!r} does")


class _Rewriter:
    def __init__(self, functions: dict[str, Message]) -> None:
        self.functions = functions
        self._copies: dict[tuple[str, tuple[tuple[int, int], ...]], tuple[str, dict[int, int]]] = {}

    def rewrite(self, graph: FlatGraph, frozen: dict[Edge, int]) -> None:
        """`frozen` gives the dtype of each edge that used to be a variable, and gains the edges that pass one on."""
        gathers = graph.of_type("ResourceGather")
        relays = dict.fromkeys(node for node in graph if node.op in _RELAYS or node.op in self.functions)
        for node in (*graph.in_order(relays), *[node for node in graph if node not in relays]):
            if found := {index: frozen[edge] for index, edge in enumerate(node.inputs) if edge in frozen}:
                passed_on = self._rewrite_node(graph, node, found)
                frozen.update({Edge(node.name, port): dtype for port, dtype in passed_on.items()})
        needs_anchors = bool(gathers) and graph.has_frames()
        for node in gathers:
            if node.op == "GatherV2":
                _add_axis(graph, node, needs_anchors)

    def _rewrite_node(self, graph: FlatGraph, node: Node, found: dict[int, int]) -> dict[int, int]:
        node.drop_attrs("_output_shapes", "_read_only_resource_inputs", "_handle_dtypes", "_handle_shapes")
        node.proto.ClearField("experimental_type")
        if node.op in self.functions:
            node.op, results = self._copy_of(node.op, found)
            return results
        if node.op in _CALLERS:
            return self._rewrite_caller(node, found)
        if node.op.removeprefix("Ref") in _PASSERS and 0 in found:
            node.op = node.op.removeprefix("Ref")
            node.attr["T"].type = found[0]
            return dict.fromkeys(range(_PASSERS[node.op]), found[0])
        if node.op == "IdentityN":
            _retype(node.attr["T"], found)
            return found
        if node.op in ("VarIsInitializedOp", "IsVariableInitialized"):
            graph.connect(node, controls=[edge.control for edge in node.inputs + node.controls])
            graph.make_constant(node, True)
        elif node.op in _READERS:
            node.op, type_attr = _READERS[node.op]
            node.drop_attrs("dtype", "validate_indices")
            node.attr[type_attr].type = found[0]
        elif op_def(node.op).function_attrs:
            self._rewrite_captures(node, found)
        elif any(_argument_of_each_input(node)[index].takes_variable for index in found):
            refuse_change(node)  # whereas a ref variable in an ordinary input is only read
        return {}

    def _rewrite_captures(self, node: Node, found: dict[int, int]) -> None:
        arguments, (attr, *others) = _argument_of_each_input(node), op_def(node.op).function_attrs
        captures = [index for index, argument in enumerate(arguments) if argument.name in _CAPTURES]
        if others or not found.keys() <= set(captures):
            raise ValueError(f"Cannot freeze a model that gives a variable to {node.op} {node.name!r}")
        function = node.attr[attr].func
        shift = len(self.functions[function.name].signature.input_arg) - 1 - captures[-1]
        function.name, _ = self._copy_of(function.name, {index + shift: dtype for index, dtype in found.items()})
        types = node.attr[arguments[captures[0]].type_list_attr]
        _retype(types, {index - captures[0]: dtype for index, dtype in found.items()})

    def _rewrite_caller(self, node: Node, found: dict[int, int]) -> dict[int, int]:
        types, skipped = _CALLERS[node.op]
        arguments = {index - skipped: dtype for index, dtype in found.items() if index >= skipped}
        _retype(node.attr[types], arguments)
        results: dict[int, int] = {}
        for name in op_def(node.op).function_attrs:
            value = node.attr[name]
            for function in [value.func] if value.HasField("func") else value.list.func:
                function.name, returned = self._copy_of(function.name, arguments)
                results |= {} if name == "cond" else returned
        if "Tout" in node.attr:
            _retype(node.attr["Tout"], results)
        if "output_shapes" in node.attr and node.attr["output_shapes"].list.shape:
            for index in results:
                node.attr["output_shapes"].list.shape[index].CopyFrom(protos.TensorShapeProto(unknown_rank=True))
        return results

    def _copy_of(self, name: str, arguments: Mapping[int, int]) -> tuple[str, dict[int, int]]:
        """The name of the function with values for these arguments, and the results that are such values."""
        function = self.functions[name]
        inputs = function.signature.input_arg
        arguments = {index: dtype for index, dtype in arguments.items() if inputs[index].type == dtypes.resource.enum}
        if not arguments:
            return name, {}
        key = name, tuple(arguments.items())
        if key not in self._copies:
            copy = protos.FunctionDef()
            copy.CopyFrom(function)
            results = self._rewrite_function(copy, arguments)
            copy.signature.name = f"{name}_frozen_{len(self.functions)}"
            self.functions[copy.signature.name] = copy
            self._copies[key] = copy.signature.name, results
        return self._copies[key]

    def _rewrite_function(self, function: Message, arguments: Mapping[int, int]) -> dict[int, int]:
        signature, frozen = function.signature, {}
        for stale in ("_input_shapes", "api_implements", "api_preferred_device"):
            function.attr.pop(stale, None)
        for index, dtype in arguments.items():
            _retype_argument(signature.input_arg[index], dtype)
            function.arg_attr.pop(index, None)
            function.resource_arg_unique_id.pop(index, None)
            frozen[Edge(signature.input_arg[index].name)] = dtype
        body = FunctionBody(function, self.functions)
        self.rewrite(body, frozen)
        body.write_function(function)
        results = {index: frozen[edge] for index, edge in enumerate(body.results) if edge in frozen}
        for index, dtype in results.items():
            _retype_argument(signature.output_arg[index], dtype)
        return results


def _argument_of_each_input(node: Node) -> list[Argument]:
    definition = op_def(node.op)
    lengths = definition.lengths_in(node.proto, definition.inputs)
    return [argument for argument, n in zip(definition.inputs, lengths, strict=True) for _ in range(abs(n))]


def _add_axis(graph: FlatGraph, node: Node, needs_anchor: bool) -> None:
    """Gives a GatherV2 the input that a ResourceGather lacks."""
    batch_dims, anchors = node.get("batch_dims", 0), [node.inputs[0].control] if needs_anchor else []
    node.attr["batch_dims"].i, node.attr["Taxis"].type = batch_dims, dtypes.int32.enum
    graph.set_input(node, 2, graph.add_constant(f"{node.name}/frozen_axis", batch_dims, anchors).output)


def _retype(attr: Message, changes: Mapping[int, int]) -> None:
    for index, dtype in changes.items():
        attr.list.type[index] = dtype


def _retype_argument(argument: Message, dtype: int) -> None:
    argument.CopyFrom(type(argument)(name=argument.name, type=dtype))
