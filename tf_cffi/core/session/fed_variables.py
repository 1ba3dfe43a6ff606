"""Runs in which a variable is fed. Its readers get a variable of that run's own, so its value stays as it is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..graph import dependencies
from ..graph.operation import Output
from ..opdefs import traits
from ..operands.application import ANONYMOUS
from .connection import Connection
from .helper_nodes import Replacements, add_helper, add_placeholder, copy_dependents
from .plan import Plan


def plan_feeding(
    connection: Connection,
    fetches: Sequence[object],
    feeds: Sequence[object],
    labels: Sequence[str],
    handles: Mapping[int, Output],
) -> Plan:
    """`handles` has the variables among the feeds, by position."""
    graph, edges, replaced = connection.graph, list(feeds), Replacements()
    for position, handle in handles.items():
        if handle in replaced:
            raise ValueError(f"{handle.name!r} is fed twice")
        if handle.dtype.name != "resource":
            edges[position] = handle
            continue
        attrs = {"dtype": handle.op.get_attr("dtype"), "shape": handle.op.get_attr("shape")}
        edges[position] = value = add_placeholder(graph, attrs["dtype"], attrs["shape"])
        own = add_helper(graph, "VarHandleOp", (), {**attrs, "shared_name": ANONYMOUS}).outputs[0]
        filled = add_helper(graph, "AssignVariableOp", (own, value), {})
        replaced[handle] = add_helper(graph, "Identity", (own,), {}, [filled]).outputs[0]
    labels = labels or [repr(getattr(feed, "name", feed)) for feed in feeds]
    plan = Plan(connection, fetches, edges, labels)
    for op in plan.ops:
        fed = [edge for edge in op.inputs if edge in replaced]
        if fed and not traits.WRITES_STATE.isdisjoint(dependencies.op_types([op])):
            raise ValueError(f"Cannot feed the variable {fed[0].name!r} in a run in which {op.name!r} may change it")
    return plan.replacing(copy_dependents(plan.ops, replaced))
