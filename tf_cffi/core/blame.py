"""Traces a failed run back to the line that made the op."""

from __future__ import annotations

import re

from .. import errors
from .graph import Graph
from .operation import Operation

_CULPRIT = re.compile(r"\{\{node ([^}\s]+)\}\}|for operation ([^\s:]+):")


def _blamed_op(graph: Graph, message: str) -> Operation | None:
    """The op that the message names or, for a node of an inlined function, the op that called it."""
    for match in _CULPRIT.finditer(message):
        name = match[1] or match[2]
        while name:
            try:
                return graph.get_operation_by_name(name)
            except (KeyError, ValueError):
                name = name.rpartition("/")[0]
    return None


def explained(graph: Graph, error: errors.OpError) -> errors.OpError:
    op = _blamed_op(graph, error.message)
    if op and op._origin:
        file, line = op._origin
        error = type(error)(f'{error.message.rstrip()}\n  {op.type} {op.name!r} was made at File "{file}", line {line}')
    error.op = op
    return error
