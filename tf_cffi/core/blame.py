"""Traces a failed run back to the line that made the op."""

from __future__ import annotations

import contextlib
import re

from .. import errors
from .graph import Graph
from .operation import Operation

_CULPRIT = re.compile(r"\{\{node ([^}\s]+)\}\}|for operation ([^\s:]+):")


def _blamed_op(graph: Graph, message: str) -> Operation | None:
    """The op that the message names or, for a node of an imported function, the op that called it."""
    for match in _CULPRIT.finditer(message):
        if op := _op_at(graph, (match[1] or match[2]).split("/")):
            return op
    return None


def _op_at(graph: Graph, path: list[str]) -> Operation | None:
    for length in range(len(path), 0, -1):
        with contextlib.suppress(KeyError, ValueError):
            op = graph.get_operation_by_name("/".join(path[:length]))
            # A lowered body's nodes are named like `while/body/_3/Mul`.
            kind, _, *inner = [*path[length:], "", ""][: max(len(path) - length, 2)]
            bodies = getattr(op._call and op._call.traced, "bodies", ())
            position = {"else": 1, "cond": 1}.get(kind) or int(re.sub(r"\D", "", kind) or 0)
            return (_op_at(bodies[position], inner) if position < len(bodies) else None) or op
    return None


def explained(graph: Graph, error: errors.OpError) -> errors.OpError:
    op = _blamed_op(graph, error.message)
    if op and op._origin:
        file, line = op._origin
        error = type(error)(f'{error.message.rstrip()}\n  {op.type} {op.name!r} was made at File "{file}", line {line}')
    error.op = op
    return error
