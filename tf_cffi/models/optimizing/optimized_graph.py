"""An optimized copy of one run of a model, in a session of its own."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from ...core.arrays import Array
from ...core.graph import dependencies
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.native import protos
from ...core.opdefs import traits
from ...core.session import effects
from ...core.session.plan import Plan
from ...core.session.preparing import runner_of
from ...core.session.session import Session
from ...graphdef.edges import Edge
from ...graphdef.flat_graph import FlatGraph, Node
from ...graphdef.importing import import_into
from ...graphdef.inlining import inline_calls, stays_a_call
from ...graphdef.kernel_set import KernelSet
from ...graphdef.library import drop_unused_functions
from ...graphdef.optimizer import optimize
from ...graphdef.rewrites import fences
from ...graphdef.rewrites.constant_variables import make_variables_constant
from ...graphdef.rewrites.groups import only_convolves
from .copied_tables import CopiedTables
from .seed_updates import detach_updates, followed_by
from .weights import HeldWeights, SharedWeights, Snapshot

_CONSTANT_BYTES = 4096


class OptimizedGraph:
    """Computes `fetches` from `feeds` with the values that the session's variables have now."""

    def __init__(
        self,
        session: Session,
        fetches: Sequence[Output],
        feeds: Sequence[Output],
        labels: Sequence[str],
        kernels: KernelSet,
        shared: SharedWeights,
    ) -> None:
        self._source, self.has_answered = session.connection, False
        versions = protos.VersionDef.FromString(session.graph.serialized_versions())
        flat, fed, fetched = _flattened(session.graph, fetches, feeds)
        updates = detach_updates(flat)
        handles = [session.graph.get_operation_by_name(node.name) for node in updates if node.op == "VarHandleOp"]
        self.seeds = effects.variables_in_reach(handles) or frozenset()  # variables that it advances and does not hold
        make_variables_constant(flat, self._read)
        self._tables = CopiedTables(self._source, flat)
        self.rewrites = optimize(flat, versions, kernels)
        fences.fence_factors(flat)
        self._weights = HeldWeights(flat, _CONSTANT_BYTES, self.snapshot, shared)
        self._tables.add_fillers(flat)

        graph_def = protos.GraphDef(versions=versions)
        flat.write(graph_def.node)
        graph_def.library.function.extend(flat.functions.values())
        drop_unused_functions(graph_def)
        import_into(graph := Graph(), graph_def)
        self.session = Session(graph, config=_for_one_cpu(session.config))
        self._source.close_with(self.session.connection)
        self._weights.assign(self.session.connection)
        self._tables.fill(self.session.connection)
        outputs, inputs = [[graph.get_tensor_by_name(f"{edge.node}:0") for edge in side] for side in (fetched, fed)]
        plan = Plan(self.session.connection, outputs, inputs, labels)
        plan.takes_empty_feeds = False  # fused kernels get those wrong
        self.run = followed_by(runner_of(plan), updates, self._source)

    def is_current(self) -> bool:
        """Whether the variables and tables still hold what it was made from."""
        return self.snapshot.is_current() and self._tables.is_current()

    def _read(self, variables: list[Node]) -> list[Array]:
        ops = [self._source.graph.get_operation_by_name(node.name) for node in variables]
        self.snapshot = Snapshot(self._source, list(map(stored_read, ops)))
        return self.snapshot.arrays


def _for_one_cpu(config: protos.Message) -> protos.Message:
    """Leaves out the passes of TensorFlow's optimizer that serve other devices, which delay the first call."""
    config = copy.deepcopy(config)
    passes = config.graph_options.rewrite_options
    passes.memory_optimization, passes.layout_optimizer = "NO_MEM_OPT", "OFF"
    return config


def stored_read(variable: Operation) -> Output:
    """Unlike `Graph.value_of`, this adds no node. Exporters give each variable such a read."""
    if variable.type in traits.REF_VARIABLES:
        return variable.outputs[0]
    for op in variable.outputs[0].consumers():
        if effects.is_plain_read(op):
            return op.outputs[0]
    raise ValueError(f"The graph has no node that just reads {variable.name!r}")


def _flattened(
    graph: Graph, fetches: Sequence[Output], feeds: Sequence[Output]
) -> tuple[FlatGraph, list[Edge], list[Edge]]:
    """The run with its calls inlined, a new placeholder for each feed and a new identity for each fetch."""
    flat = FlatGraph([op.node_def for op in dependencies.needed_ops(fetches, set(feeds))], dict(graph.functions))
    flat.reserved.update(edge.op.name for edge in feeds)
    for node in flat:
        node.drop_attrs("_class")
    # Short names, as TensorFlow copies and hashes each of them several times in every run.
    fetched = [
        flat.add(f"out{index}", "Identity", [Edge(edge.op.name, edge.index)], T=edge.dtype).output
        for index, edge in enumerate(fetches)
    ]
    fed = [
        flat.add(f"in{index}", "Placeholder", dtype=edge.dtype, shape=edge.static_shape).output
        for index, edge in enumerate(feeds)
    ]
    for edge, placeholder in zip(feeds, fed, strict=True):
        flat.replace_readers(Edge(edge.op.name, edge.index), placeholder)
    flat.add_roots([*fetched, *fed])
    inline_calls(flat, lambda call, function: stays_a_call(call, function) and not only_convolves(function))
    for node in flat:
        node.proto.device = ""
    flat.prune()
    return flat, fed, fetched
