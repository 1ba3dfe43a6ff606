"""Runs in which an op sees a variable as it is when the op starts, as with TensorFlow 1's ref variables."""

from __future__ import annotations

from ..graph import dependencies
from ..graph.operation import Operation
from ..opdefs import traits
from .helper_nodes import Replacements, add_helper, copy_dependents
from .plan import Plan


def with_late_reads(plan: Plan) -> Plan:
    """A read waits for each update of its variable that all its users wait for. Otherwise it would race with it."""
    writers = [op for op in plan.ops if op.type in traits.WRITES_STATE and op.inputs]
    if not writers:
        return plan
    bits = {op: 1 << index for index, op in enumerate(writers)}
    awaited: dict[Operation, int] = {}  # for each op, the writers that are done before it starts
    shared: dict[Operation, int] = {}  # for each read, those that are done before any of its users starts
    fed = set(plan.feeds)
    for op in dependencies.in_order(plan.ops):
        sources = [*op.control_inputs, *[edge.op for edge in op.inputs if edge not in fed]]
        done = 0
        for source in sources:
            done |= awaited.get(source, 0) | bits.get(source, 0)
        awaited[op] = done
        for source in sources:
            if source.type == "ReadVariableOp":
                shared[source] = shared.get(source, done) & done
    replaced = Replacements()
    for read, done in shared.items():
        if missed := done & ~awaited[read]:
            waits = [op for op in writers if missed & bits[op] and op.inputs[0] is read.inputs[0]]
            if waits:
                attrs, controls = {"dtype": read.outputs[0].dtype}, [*read.control_inputs, *waits]
                replaced[read] = late = add_helper(read.graph, read.type, read.inputs, attrs, controls)
                replaced[read.outputs[0]] = late.outputs[0]
    return plan.replacing(copy_dependents(plan.ops, replaced)) if replaced else plan
