"""Turns a session's variables into constants."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, cast

from ..core import nest
from ..core.graph import dependencies
from ..core.graph.collections import GraphKeys
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.graph.stored_callbacks import cannot_save
from ..core.native import protos
from ..core.native.protos import Message
from ..core.session.helper_nodes import adding_helpers
from ..core.session.plan import resolve
from ..core.session.session import Session
from ..graphdef.edges import CONTROL, Edge
from ..graphdef.flat_graph import FlatGraph, Node
from ..graphdef.importing import import_into
from ..graphdef.inlining import inline_calls, stays_a_call
from ..graphdef.library import drop_unused_functions
from ..graphdef.rewrites import fences, waits
from ..graphdef.rewrites.constant_variables import make_variables_constant
from ..graphdef.rewrites.folding import fold_into_convolutions
from ..graphdef.rewrites.untaken_updates import drop_untaken_updates
from .frozen_tables import add_fillers
from .guard import refuse_io_on_import
from .loaded_graph import MAIN_OP
from .model import Model
from .optimizing.optimizer import Optimizer
from .optimizing.weights import HeldWeights, SharedWeights, Snapshot
from .pinned_assets import without_pinned_name
from .signature import Signature
from .table_fillers import table_fillers

_CONSTANT_BYTES = 2**24


def freeze(session: Session, outputs: Any, inputs: Any = ()) -> Graph:
    """A new graph that computes `outputs` (tensors or names, in any nesting) from the variables' present values.

    Inputs and outputs keep their names, function calls are inlined, and what the outputs do not need is left out.
    `inputs` are tensors to keep open for feeding, such as constants, which may otherwise be folded away.
    If the outputs use lookup tables, run the new graph's `table_initializer` collection first; `tf.load` does.
    """
    graph = session.graph
    wanted = [resolve(graph, output, "fetch") for output in nest.flatten(outputs)]
    if not wanted:
        raise ValueError("freeze needs at least one output")
    return _freeze(session, wanted, [resolve(graph, edge, "feed") for edge in nest.flatten(inputs)])[0]


def frozen_model(model: Model) -> Model:
    """A model with the same signatures, in a session of its own. Its largest weights remain variables."""
    signatures = model.signatures or {"": model.default_signature}
    outputs = nest.flatten([[signature.outputs, signature.targets] for signature in signatures.values()])
    inputs = nest.flatten([signature.inputs for signature in signatures.values()])
    graph, held = _freeze(model.session, outputs, inputs, _CONSTANT_BYTES)
    session = Session(model.session.sess_str, graph, model.session.config, guard=model.session.connection.guard)
    held.assign(session.connection)
    session.run(graph.get_collection(GraphKeys.TABLE_INITIALIZERS))
    optimizer = model.optimizer and Optimizer(session, model.optimizer.precision)

    def moved(edges: Any) -> Any:
        return nest.map_structure(lambda edge: graph.as_graph_element(edge.name), edges)

    def moved_signature(old: Signature) -> Signature:
        inputs, outputs, targets = map(moved, (old.inputs, old.outputs, old.targets))
        return Signature(old.name, session, inputs, outputs, old.defaults, targets, old.method_name, optimizer)

    frozen = Model(session, model.signatures, optimizer)
    frozen.signatures.update({name: moved_signature(old) for name, old in model.signatures.items()})
    if not model.signatures:  # a guess from the frozen graph could differ
        frozen.default_signature = moved_signature(model.default_signature)
    return frozen


def _freeze(
    session: Session, outputs: list[Output | Operation], inputs: list[Output], constant_bytes: int = sys.maxsize
) -> tuple[Graph, HeldWeights]:
    source = session.graph
    setup = _setup_ops(source)
    graph_def = source.as_graph_def()
    serving_ops = dependencies.needed_ops([*outputs, *inputs])
    if dependencies.calls_python(running := dependencies.needed_ops([*outputs, *setup], set(inputs))):
        raise cannot_save(next(op.name for op in running if dependencies.calls_python([op])))
    flat = _flattened(graph_def, {op.name for op in (*serving_ops, *dependencies.needed_ops(setup))}, source.functions)
    flat.add_roots(
        Edge(x.op.name, x.index) if isinstance(x, Output) else Edge(x.name, CONTROL) for x in (*outputs, *inputs)
    )
    while drop_untaken_updates(flat):
        _inline(flat)
    waits.drop_waits_for_reads(flat, dependencies.op_types(serving_ops))
    waits.drop_waits_for_writes(flat)
    fillers = add_fillers(session, flat, [Edge(op.name, CONTROL) for op in setup])
    flat.add_roots(Edge(name, CONTROL) for name in fillers)
    flat.keep_only(flat.needed())
    snapshot = _make_constant(session, flat, constant_bytes)
    waits.drop_waits_for_constants(flat)
    flat.prune()
    fences.lift_fences(flat)  # the import below puts back those that are still needed
    fold_into_convolutions(flat)
    flat.prune()
    fences.fence_factors(flat)
    fences.fence_roots(flat)
    held = HeldWeights(flat, constant_bytes, snapshot, SharedWeights())

    frozen = protos.GraphDef(versions=graph_def.versions)
    flat.write(frozen.node)
    frozen.library.function.extend(flat.functions.values())
    frozen.library.gradient.extend(graph_def.library.gradient)
    drop_unused_functions(frozen)
    if session.connection.guard:  # what depended on a variable, or lay in a function, may be a constant now
        refuse_io_on_import(frozen)
    graph = Graph()
    import_into(graph, frozen)
    for name in fillers:
        graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, graph.get_operation_by_name(name))
    for edge in (*outputs, *inputs):
        if isinstance(edge, Output):
            graph.get_tensor_by_name(edge.name).set_shape(edge.static_shape)
    return graph, held


def _setup_ops(graph: Graph) -> list[Operation]:
    """The ops that may fill tables: those that are listed for it, or else those of a fitting type."""
    listed = graph.get_collection(MAIN_OP) + graph.get_collection(GraphKeys.TABLE_INITIALIZERS)
    return [graph.as_operation(element) for element in listed] or table_fillers(graph.get_operations())


def _flattened(graph_def: Message, names: set[str], functions: Mapping[str, Message]) -> FlatGraph:
    flat = FlatGraph([node for node in graph_def.node if node.name in names], dict(functions))
    flat.reserved.update(node.name for node in graph_def.node)
    for node in flat:
        node.drop_attrs("_class")
    _inline(flat)
    return flat


def _inline(flat: FlatGraph) -> None:
    # The constants of an inlined body would fall outside the frame of an old-style loop or branch.
    if flat.functions and not flat.has_frames():
        inline_calls(flat, stays_a_call)


def _make_constant(session: Session, flat: FlatGraph, constant_bytes: int) -> Snapshot:
    graph, snapshot = session.graph, Snapshot(session.connection, ())

    def read(variables: list[Node]) -> list[object]:
        nonlocal snapshot
        with adding_helpers(graph):
            reads = [resolve(graph, f"{node.name}:0", "fetch") for node in variables]
        snapshot = Snapshot(session.connection, cast(list[Output], reads))
        if sum(array.nbytes for array in snapshot.arrays if array.nbytes <= constant_bytes) > protos.MAX_BYTES:
            raise ValueError("Cannot freeze: the variables exceed the 2 GB that a graph can hold")
        return [array if array.ndim else without_pinned_name(graph, array[()]) for array in snapshot.arrays]

    make_variables_constant(flat, read)
    return snapshot
