"""The sizes of a model's parts."""

from __future__ import annotations

import math
from collections.abc import Iterable

from .....core.graph.graph import Graph
from .....core.operands.operand import Operand
from .....core.shapes import is_known


def _size(tensor: Operand) -> int:
    return math.prod(tensor.static_shape) if is_known(tensor.static_shape) else 0


def tensor_description(var: Operand) -> str:
    return f"({var.dtype.name} {'x'.join(map(str, var.static_shape or ()))})"


def analyze_vars(variables: Iterable[Operand], print_info: bool = False) -> tuple[int, int]:
    """How many numbers the variables hold, and in how many bytes."""
    rows = [(each, _size(each), _size(each) * each.dtype.size) for each in variables]
    size, space = sum(row[1] for row in rows), sum(row[2] for row in rows)
    if print_info:
        for each, count, used in rows:
            print(each.name, tensor_description(each), f"[{count}, bytes: {used}]")
        print(f"Total size of variables: {size}\nTotal bytes of variables: {space}")
    return size, space


def analyze_ops(graph: Graph, print_info: bool = False) -> int:
    """How many numbers the outputs of known shapes hold."""
    rows = [(op, sum(map(_size, op.outputs))) for op in graph.get_operations()]
    for op, size in rows if print_info else ():
        print(op.name, "\t->", ", ".join(map(tensor_description, op.outputs)), f"[{size}]")
    return sum(size for _, size in rows)
