"""Which ops a run would execute."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ..function_calls import close_over, referenced_names
from ..native.protos import Message
from ..opdefs import traits
from ..traversal import reachable, sorted_after
from .operation import Operation, Output


def needed_ops(roots: Iterable[Operation | Output], given: Collection[Operation | Output] = ()) -> list[Operation]:
    """The roots' operations and all that they depend on, short of the edges that are fed and the ops that have run."""

    def ops_of(elements: Iterable[Operation | Output]) -> list[Operation]:
        ops = [item.op if isinstance(item, Output) else item for item in elements if item not in given]
        return [op for op in ops if op not in given] if given else ops

    return reachable(ops_of(roots), lambda op: ops_of((*op.inputs, *op.control_inputs)))


def _used_names(ops: Sequence[Operation]) -> set[str]:
    functions = ops[0].graph.functions if ops else {}
    names = {op.type for op in ops}
    for op in ops if functions else ():
        if op.definition.function_attrs:
            names.update(referenced_names(op.node_def))
    return close_over(names, functions)


def op_types(ops: Sequence[Operation]) -> set[str]:
    """The types of these ops and of every op in the functions that they call."""
    return {name for name in _used_names(ops) if name not in ops[0].graph.functions}


def calls_python(ops: Sequence[Operation]) -> bool:
    """Whether there is a Python callback among these ops, or in the functions that they call."""
    return not traits.CALLBACKS.isdisjoint(_used_names(ops))


def called_functions(ops: Sequence[Operation]) -> list[Message]:
    """The FunctionDefs that these ops call, directly or not."""
    return [ops[0].graph.functions[name] for name in sorted(_used_names(ops)) if name in ops[0].graph.functions]


def in_order(ops: Iterable[Operation]) -> list[Operation]:
    """The ops, each after those among them that it depends on. A cycle is cut at some edge."""
    return sorted_after(ops, lambda op: (*op.control_inputs, *[edge.op for edge in op.inputs]))
