"""Recognizes the training steps that are too small to share among threads.

Adam's kernel and oneDNN's products wake the intra-op threads for a few hundred numbers, which takes longer than all of
such a step. Sizes decide this and times do not, because the number of threads can change how a sum is rounded.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

from .. import dtypes, shapes
from ..graph import dependencies
from ..graph.operation import Operation, Output
from ..opdefs import traits
from ..shapes import Shape
from . import fed_shapes

MAX_ELEMENTS = 100_000  # in all the tensors of a step together


def may_be_small(ops: Sequence[Operation], op_types: set[str], feeds: Sequence[Output]) -> bool:
    """Whether it is a training step that is small for some feeds, and whose shapes tell all of its work."""
    if traits.APPLIES_GRADIENT.isdisjoint(op_types) or not traits.LOOPS.isdisjoint(op_types):
        return False
    edges = [*feeds, *[edge for op in ops for edge in op.outputs]]
    return (
        not any(edge.dtype is dtypes.string or edge.dtype is dtypes.variant for edge in edges)
        and _fit([size or 1 for size in edge.static_shape or ()] for edge in edges)
        and not dependencies.called_functions(ops)
    )


def _fit(all_shapes: Iterable[Sequence[int] | None]) -> bool:
    """Stops at the first shape that is unknown or too much."""
    sizes = (math.inf if shape is None else math.prod(shape) for shape in all_shapes)
    return all(total <= MAX_ELEMENTS for total in itertools.accumulate(sizes))


class SmallSteps:
    """Tells for which shapes of its feeds a step is small."""

    def __init__(self, ops: Sequence[Operation], feeds: Sequence[Output]) -> None:
        self._ops, self._feeds = ops, feeds
        self._is_static = all(shapes.is_known(edge.static_shape) for op in ops for edge in op.outputs)
        self._known: dict[tuple[Shape, ...], bool] = {}

    def includes(self, given: Sequence[Shape]) -> bool:
        """`given` has the shape of each fed value, or None while there is none."""
        if None in given:
            return False
        bounds = self._rounded_up([shape or () for shape in given])
        if bounds not in self._known:
            self._known[bounds] = _fit(shape if shapes.is_known(shape) else None for shape in self._shapes(bounds))
        return self._known[bounds]

    def _rounded_up(self, given: Sequence[tuple[int | None, ...]]) -> tuple[Shape, ...]:
        """All open dimensions become one power of two, so that varying sizes need only a few inferences."""
        declared = [feed.static_shape or (None,) * len(shape) for feed, shape in zip(self._feeds, given, strict=True)]
        pairs = zip(itertools.chain(*declared), itertools.chain(*given), strict=True)
        largest = max((size or 1 for fixed, size in pairs if fixed is None), default=1)
        bound = 1 << (largest - 1).bit_length()
        return tuple(tuple(bound if size is None else size for size in shape) for shape in declared)

    def _shapes(self, bounds: Sequence[Shape]) -> Iterable[Shape]:
        if self._is_static:
            return [*bounds, *[edge.static_shape for op in self._ops for edge in op.outputs]]
        fed = dict(zip(self._feeds, bounds, strict=True))
        return (shape for _, shape in fed_shapes.infer(dependencies.in_order(self._ops), fed))
