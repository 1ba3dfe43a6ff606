"""`tf.graph_util`: changes to GraphDefs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from ...core.graph.graph import Graph
from ...core.native import protos
from ...core.native.protos import Message
from ...core.opdefs import traits
from ...core.session.session import Session
from ...core.traversal import reachable
from ...graphdef.edges import source_name
from ...graphdef.flat_graph import FlatGraph
from ...graphdef.importing import import_graph_def as import_graph_def
from ...graphdef.library import drop_unused_functions
from ...graphdef.rewrites.constant_variables import make_variables_constant
from ...namespaces import missing

__getattr__ = missing("tf.compat.v1.graph_util")


def _colocated(node: Message) -> list[str]:
    groups = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [group.decode().removeprefix("loc:@") for group in groups]


def extract_sub_graph(graph_def: Message, dest_nodes: Iterable[str]) -> Message:
    """The nodes that the named ones need, in their order."""
    if isinstance(dest_nodes, str):
        raise TypeError("dest_nodes is a list of names, not one name")
    graph_def, dest_nodes = protos.coerce(protos.GraphDef, graph_def), list(dest_nodes)
    sources = {node.name: [*map(source_name, node.input), *_colocated(node)] for node in graph_def.node}
    if absent := [name for name in dest_nodes if name not in sources]:
        raise AssertionError(f"{absent[0]} is not in graph")
    needed = set(reachable(dest_nodes, lambda name: sources.get(name, ())))
    nodes = [node for node in graph_def.node if node.name in needed]
    part = protos.GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions)
    drop_unused_functions(part)
    return part


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: Message,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Message:
    """What the outputs need, with the variables' present values as constants of the same names."""
    return with_constants(
        input_graph_def,
        output_node_names,
        lambda names: sess.run([f"{name}:0" for name in names]),
        variable_names_whitelist,
        variable_names_blacklist,
    )


def with_constants(
    graph_def: Message,
    outputs: Iterable[str],
    read: Callable[[list[str]], Sequence[object]],
    only: Collection[str] | None,
    but: Collection[str] | None,
) -> Message:
    """`read` gives the values of variables by their names."""
    part = extract_sub_graph(graph_def, outputs)
    flat = FlatGraph(list(part.node), {function.signature.name: function for function in part.library.function})
    chosen = [
        node
        for node in flat.of_type(*traits.VARIABLES)
        if (only is None or node.name in only) and node.name not in (but or ())
    ]
    make_variables_constant(flat, lambda nodes: read([node.name for node in nodes]), chosen)
    frozen = protos.GraphDef(versions=part.versions)
    flat.write(frozen.node)
    frozen.library.function.extend(flat.functions.values())
    frozen.library.gradient.extend(part.library.gradient)
    drop_unused_functions(frozen)
    return frozen


def remove_training_nodes(input_graph: Message, protected_nodes: Collection[str] | None = None) -> Message:
    """The graph without its CheckNumerics nodes, and without the Identity nodes that order nothing."""
    nodes = input_graph.node
    kept = {*(protected_nodes or ()), *[name for node in nodes for name in _colocated(node)]}
    checks = {f"^{node.name}" for node in nodes if node.op == "CheckNumerics" and node.name not in kept}
    for node in nodes:
        if controls := [name[1:] for name in node.input if name.startswith("^") and name not in checks]:
            kept.update([node.name, *controls])
    passed = {n.name: n.input[0] for n in nodes if n.op in ("Identity", "CheckNumerics") and n.name not in kept}

    def source(reference: str) -> str:
        while source_name(reference) in passed:
            reference = passed[source_name(reference)]
        return reference

    result = protos.GraphDef(library=input_graph.library, node=[node for node in nodes if node.name not in passed])
    for node in result.node:
        node.input[:] = [source(reference) for reference in node.input if reference not in checks]
    return result


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> object:
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape
