"""Works out which ops, state and set-up steps of a graph a SavedModel needs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ...checkpoint.saveables import Saveable, SavedTable, SavedVariable, holds_state, table_node
from ...core import dtypes, nest
from ...core.graph import dependencies
from ...core.graph.collections import GraphKeys
from ...core.graph.graph import Graph
from ...core.graph.operation import Operation, Output
from ...core.opdefs import traits
from ...graphdef.edges import unused_name
from ...variables import Variable
from ..loaded_graph import MAIN_OP
from ..signature import Signature
from .assets import file_inputs

# A step that depends on one of these might not give the same result when it is run again elsewhere.
_UNREPEATABLE = re.compile(
    r"Placeholder|^Var|Restore|Mutable|LookupTable(Find|Size|Export)|Random|Dataset|Iterator|Queue|Reader|Files"
)


class Selection(NamedTuple):
    serving: dict[Operation, None]  # what the signatures run
    stand_ins: dict[Output, str]  # the inputs that become placeholders, as nothing needs what computes them
    init_ops: list[Operation]
    saveables: list[Saveable]


def select(graph: Graph, signatures: Mapping[str, Signature]) -> Selection:
    init_ops = [graph.as_operation(item) for item in graph.get_collection(MAIN_OP)]
    _refuse_placeholders(dependencies.needed_ops(init_ops), "The model's init op")
    serving: dict[Operation, None] = {}
    inputs: list[Output] = []
    for name, signature in signatures.items():
        fed = nest.flatten(signature.inputs)
        ops = dependencies.needed_ops(nest.flatten([signature.outputs, signature.targets]), set(fed))
        _refuse_placeholders([op for op in ops if not set(op.outputs) & set(fed)], f"The signature {name!r}")
        ops += dependencies.needed_ops(edge for edge in fed if edge.op.type in traits.ANY_PLACEHOLDERS)
        serving.update(dict.fromkeys(ops))
        inputs += fed
    init_ops += _initializers(graph, serving, set(dependencies.needed_ops(init_ops)))
    setup = dict.fromkeys(dependencies.needed_ops(init_ops))
    kept = serving | setup
    stand_ins = {edge: _stand_in_name(edge) for edge in inputs if edge.op not in kept}
    return Selection(serving, stand_ins, init_ops, _saveables(graph, kept, setup))


def _refuse_placeholders(ops: Iterable[Operation], subject: str) -> None:
    if unfed := sorted(op.name for op in ops if op.type in traits.PLACEHOLDERS):
        raise ValueError(f"{subject} depends on placeholders that are not among its inputs: {', '.join(unfed)}")


def _stand_in_name(edge: Output) -> str:
    if edge.index == 0:
        return edge.op.name
    return unused_name(f"{edge.op.name}/output_{edge.index}", {op.name for op in edge.graph.get_operations()})


def _initializers(graph: Graph, serving: Iterable[Operation], covered: Collection[Operation]) -> list[Operation]:
    """The repeatable steps that fill the tables and other resources that the model's own init op leaves out."""
    listed = [graph.as_operation(item) for item in graph.get_collection(GraphKeys.TABLE_INITIALIZERS)]
    needs = {op: set(dependencies.needed_ops([op])) for op in listed if op not in covered}
    found: dict[Operation, None] = {}
    for op in serving:
        if op in covered or op.type in traits.VARIABLES:
            continue
        is_table = table_node(op) is not None
        if not (is_table or dtypes.resource in [edge.dtype for edge in op.outputs]) or holds_state(op):
            continue
        steps = [step for step, needed in needs.items() if op in needed]
        if is_table and not steps:
            steps = [user for user in op.outputs[0].consumers() if _fills_table(user)]
            steps = steps if len(steps) == 1 else []  # only the session knows which of several has run
        if all(map(_is_repeatable, steps)):
            found.update(dict.fromkeys(steps))
    return list(found)


def _fills_table(op: Operation) -> bool:
    return op.type.startswith(("InitializeTable", "LookupTableImport")) and op.inputs[1].op.type != "RestoreV2"


def _is_repeatable(step: Operation) -> bool:
    return not any(
        _UNREPEATABLE.search(op.type) or any(edge.op.type != "Const" for edge in file_inputs(op))
        for op in dependencies.needed_ops([step])
    )


def _saveables(graph: Graph, ops: Iterable[Operation], setup: Collection[Operation]) -> list[Saveable]:
    """The variables and tables among the ops, short of those that the set-up fills."""
    lasting = set(graph.get_collection(GraphKeys.GLOBAL_VARIABLES))
    assigned = {op.inputs[0] for op in setup if op.type in ("Assign", "AssignVariableOp")}
    found: list[Saveable] = []
    for op in sorted((op for op in ops if op.type in traits.VARIABLES or table_node(op)), key=lambda op: op.name):
        if op.type in traits.VARIABLES:
            variable = Variable.from_handle(op.outputs[0], trainable=False)
            if variable in lasting or variable.handle not in assigned:
                found.append(SavedVariable(variable))
        elif op not in setup or holds_state(op):
            found.append(SavedTable(op.outputs[0]))
    return found
