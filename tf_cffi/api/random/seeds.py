"""Which stream of random numbers an op draws from.

A stream is named by two numbers: the graph's seed, and the op's. Ops without a seed of their own are numbered in turn.
"""

from __future__ import annotations

import itertools
import operator
import weakref
from collections.abc import Hashable

from ...core.graph.body import Body
from ...core.graph.defaults import get_default_graph
from ...core.operands import scopes
from ...core.operands.target import Target
from ...core.tensor import EAGER

_SEED_LIMIT = 2**31 - 1
_DEFAULT_GRAPH_SEED = 87654321


class _Numbering:
    """Hands out op seeds for a graph, its bodies, and the ops that run at once while it is the default."""

    def __init__(self) -> None:
        self.of_nodes = itertools.count()  # never restarts, so that no two nodes of the graph draw alike
        self.since_seeding = itertools.count()
        self.of_kernels: dict[Hashable, int] = {}


_numberings: weakref.WeakKeyDictionary[Target, _Numbering] = weakref.WeakKeyDictionary()


def _numbering(graph: Target) -> _Numbering:
    return _numberings.get(graph) or _numberings.setdefault(graph, _Numbering())


def set_random_seed(seed: int | None) -> None:
    """Makes random ops repeat their numbers: those added to the default graph from now on, and those run at once."""
    graph = get_default_graph()
    graph.seed = None if seed is None else operator.index(seed)
    _numbering(graph).since_seeding = itertools.count()
    EAGER.restart_random_ops()
    for numbering in list(_numberings.values()):  # those of other graphs would repeat themselves with new kernels
        numbering.of_kernels.clear()


set_seed = set_random_seed


def seeds(target: Target, op_seed: int | None, kernel: Hashable = None, is_node: bool = True) -> tuple[int, int]:
    """The `seed` and `seed2` of an op for `target`. Two zeros ask for different numbers every time.

    TensorFlow keeps an eager op's kernel for each pair of seeds. So eager calls that give one description of their
    `kernel` share a pair, and continue its stream. A dataset is no node, as it may be built anywhere later.
    """
    if op_seed is None:
        if target.seed is None:
            return 0, 0
        op_seed = _next_op_seed(target, kernel, is_node)
    first = (_DEFAULT_GRAPH_SEED if target.seed is None else target.seed) % _SEED_LIMIT
    second = operator.index(op_seed) % _SEED_LIMIT
    return (first, second) if first or second else (0, _SEED_LIMIT)


def _next_op_seed(target: Target, kernel: Hashable, is_node: bool) -> int:
    outermost = target
    while isinstance(outermost, Body) and outermost not in _numberings:  # unless it was given a seed of its own
        outermost = outermost.outer
    numbering = _numbering((scopes.Process.graph or EAGER) if outermost is EAGER else outermost)
    if target is EAGER and kernel is not None:
        if kernel not in numbering.of_kernels:
            numbering.of_kernels[kernel] = next(numbering.since_seeding)
        return numbering.of_kernels[kernel]
    number = next(numbering.since_seeding)
    if outermost is EAGER:
        return number
    in_graph = next(numbering.of_nodes)
    return in_graph if is_node and target is outermost else number
