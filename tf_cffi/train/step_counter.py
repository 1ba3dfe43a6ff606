"""The variable that counts a graph's training steps."""

from __future__ import annotations

from ..api.variable_scopes import AUTO_REUSE, VariableScope, get_variable, get_variable_scope, variable_scope
from ..checkpoint.variable_keys import former_names
from ..core import dtypes
from ..core.graph.body import outermost, outside_blocks
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import get_default_graph
from ..core.graph.graph import Graph
from ..core.operands.target import Target
from ..variables import Variable


def _top_level(graph: Target | None) -> Graph:
    graph = outermost(graph or get_default_graph())
    if not isinstance(graph, Graph):
        raise RuntimeError("Only a graph has a global step: count eager steps in a variable of your own")
    return graph


def get_global_step(graph: Graph | None = None) -> Variable | None:
    """The variable in the `GLOBAL_STEP` collection, or else the one named "global_step", or None."""
    graph = _top_level(graph)
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    found = found or graph.get_collection(GraphKeys.GLOBAL_VARIABLES, "global_step:0")
    if len(found) > 1:
        raise ValueError(f"The graph has more than one global step: {found}")
    if found and not (isinstance(found[0], Variable) and found[0].dtype.is_integer and not found[0].static_shape):
        raise TypeError(f"The global step has to be a scalar integer variable, not {found[0]!r}")
    return found[0] if found else None


def create_global_step(graph: Graph | None = None) -> Variable:
    """Adds an int64 variable that starts at 0, named "global_step" within the current variable scope."""
    graph = _top_level(graph)
    if get_global_step(graph) is not None:
        raise ValueError("The graph already has a global step")
    with outside_blocks(graph):
        # Only the scope's name counts: its regularizer and the like are meant for weights.
        plain = VariableScope(reuse=AUTO_REUSE, name=get_variable_scope().name)
        with variable_scope(plain, auxiliary_name_scope=False):
            step = get_variable("global_step", (), dtypes.int64, trainable=False)
    graph.add_to_collection(GraphKeys.GLOBAL_STEP, step)
    former_names(graph).add(step, "global_step")
    return step


def get_or_create_global_step(graph: Graph | None = None) -> Variable:
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step
