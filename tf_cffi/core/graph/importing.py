"""The call into C that adds the nodes of a GraphDef to a graph."""

from __future__ import annotations

from collections.abc import Mapping

from ... import errors
from ..native import protos
from ..native.bindings import Pointer, c_string, checked, ffi, lib, own
from ..native.protos import Message
from ..opdefs import attrs
from ..opdefs.definitions import op_def
from ..opdefs.kernels import require_kernel
from ..operands import scopes
from . import garbage_collection, stored_callbacks
from .graph import Graph
from .operation import Operation, Output

_NODE_BYTES = 2000  # roughly what TensorFlow keeps for a node, beyond its serialized size


def add_graph_def(
    graph: Graph,
    graph_def: Message,
    serialized: bytes | None,
    input_map: Mapping[str, object],
    wanted: list[str],
    name: str | None,
) -> list[Output | Operation]:
    """Adds the nodes as they are, and returns the `wanted` ones. `serialized` is the message's bytes, if at hand."""
    if (harmless := stored_callbacks.disarmed(graph_def)) is not graph_def:
        graph_def, serialized = harmless, None
    stored_callbacks.refuse_borrowed(graph_def, graph.functions)
    if input_map or wanted:
        _check_names(graph_def, [*input_map, *wanted])
    if graph.running_on:
        _require_kernels(graph, graph_def)
    scope = scopes.of(graph)
    options = own(lib.TF_NewImportGraphDefOptions(), lib.TF_DeleteImportGraphDefOptions)
    prefix = scope.prefix[:-1] if name == "" else graph._claim_name(name or "import", scope.prefix)
    lib.TF_ImportGraphDefOptionsSetPrefix(options, c_string(prefix))
    lib.TF_ImportGraphDefOptionsSetUniquifyNames(options, True)
    lib.TF_ImportGraphDefOptionsSetDefaultDevice(options, c_string(scope.device))
    for block in scope.controls:
        for op in block.dependencies:
            lib.TF_ImportGraphDefOptionsAddControlDependency(options, op.native)
    for key, replacement in input_map.items():
        _map_input(graph, options, key, replacement)
    for element in wanted:
        if ":" in element:
            lib.TF_ImportGraphDefOptionsAddReturnOutput(options, *_split(element))
        else:
            lib.TF_ImportGraphDefOptionsAddReturnOperation(options, c_string(element))

    data = ffi.from_buffer(protos.serialized(graph_def) if serialized is None else serialized)
    with graph.lock:
        try:
            results = checked(
                lib.TF_GraphImportGraphDefWithResults, graph.native, ffi.new("TF_Buffer*", (data, len(data))), options
            )
        except errors.OpError as error:
            raise ValueError(f"Cannot import the graph: {error}") from None
        results = own(results, lib.TF_DeleteImportGraphDefResults)
        graph._has_unlisted = True
        graph.version += 1
        garbage_collection.add_weight(graph, len(data) + _NODE_BYTES * len(graph_def.node))
        # A copy, since a part of a message keeps all of it alive, large constants too.
        library = protos.FunctionDefLibrary()
        library.CopyFrom(graph_def.library)
        graph.functions.update((function.signature.name, function) for function in library.function)
    return _returned(graph, results, wanted)


def _split(name: str) -> tuple[bytes, int]:
    op_name, colon, index = name.partition(":")
    if colon and not (index.isascii() and index.isdigit() and len(index) < 10):
        raise ValueError(f"{name!r} is not the name of a tensor")
    return c_string(op_name), int(index or 0)


def _check_names(graph_def: Message, names: list[str]) -> None:
    present = {node.name for node in graph_def.node}
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"input_map keys and return_elements are names, not {name!r}")
        if name.removeprefix("^").partition(":")[0] not in present:
            raise ValueError(f"{name!r} is not in the GraphDef")


def _require_kernels(graph: Graph, graph_def: Message) -> None:
    functions = {function.signature.name for function in graph_def.library.function}
    for node in graph_def.node:
        if node.op not in functions and node.op not in graph.functions:
            values = {name: attrs.decode(value) for name, value in node.attr.items()}
            require_kernel(op_def(node.op), values, graph.running_on)


def _map_input(graph: Graph, options: Pointer, key: str, replacement: object) -> None:
    if key.startswith("^"):
        op = graph.as_operation(replacement)
        lib.TF_ImportGraphDefOptionsRemapControlDependency(options, c_string(key[1:]), op.native)
        return
    edge: Output = graph.as_graph_element(replacement, allow_operation=False)
    lib.TF_ImportGraphDefOptionsAddInputMapping(options, *_split(key), edge.native)


def _returned(graph: Graph, results: Pointer, wanted: list[str]) -> list[Output | Operation]:
    count, edges, ops = ffi.new("int*"), ffi.new("TF_Output**"), ffi.new("TF_Operation***")
    lib.TF_ImportGraphDefResultsReturnOutputs(results, count, edges)
    outputs = iter([graph._operation(edges[0][i].oper).outputs[edges[0][i].index] for i in range(count[0])])
    lib.TF_ImportGraphDefResultsReturnOperations(results, count, ops)
    operations = iter([graph._operation(ops[0][i]) for i in range(count[0])])
    return [next(outputs if ":" in name else operations) for name in wanted]
