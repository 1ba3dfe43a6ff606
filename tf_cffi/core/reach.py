"""Which ops a run would execute."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from .graph import Graph
from .operation import Operation, Output
from .protos import Message


def needed_ops(roots: Iterable[Operation | Output], fed: Container[Output] = ()) -> list[Operation]:
    """The roots' operations and all that they depend on, short of what is fed."""
    found: dict[Operation, None] = {}
    pending = list(roots)
    while pending:
        op = pending.pop()
        if isinstance(op, Output):
            if op in fed:
                continue
            op = op.op
        if op not in found:
            found[op] = None
            pending += op.inputs
            pending += op.control_inputs
    return list(found)


def referenced_names(node: Message) -> Iterator[str]:
    """A NodeDef's op type and the functions in its attributes: all the names by which it can call a function."""
    yield node.op
    yield from _functions_in(node.attr)


def _functions_in(attrs: Message) -> Iterator[str]:
    for value in attrs.values():
        kind = value.WhichOneof("value")
        for function in [value.func] if kind == "func" else value.list.func if kind == "list" else ():
            yield function.name
            yield from _functions_in(function.attr)


def close_over(names: Iterable[str], functions: dict[str, Message]) -> set[str]:
    """These op types and function names, with all those that the functions among them use."""
    found = set(names)
    pending = list(found & functions.keys())
    while pending:
        used = {name for node in functions[pending.pop()].node_def for name in referenced_names(node)} - found
        found |= used
        pending += used & functions.keys()
    return found


def op_types(graph: Graph, ops: Iterable[Operation]) -> set[str]:
    """The types of these ops and of every op in the functions that they call."""
    names: set[str] = set()
    for op in ops:
        names.add(op.type)
        if graph._functions and op._definition.function_attrs:
            names.update(referenced_names(op.node_def))
    return close_over(names, graph._functions) - graph._functions.keys()


def in_order(ops: Iterable[Operation]) -> list[Operation]:
    """The ops, each after those among them that it depends on. A cycle is cut at some edge."""
    unvisited = dict.fromkeys(ops)
    ordered: list[Operation] = []
    pending = [(op, False) for op in unvisited]
    while pending:
        op, sources_done = pending.pop()
        if sources_done:
            ordered.append(op)
        elif op in unvisited:
            del unvisited[op]
            pending.append((op, True))
            pending += [(source, False) for source in (*op.control_inputs, *[edge.op for edge in op.inputs])]
    return ordered
