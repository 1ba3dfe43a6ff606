"""Sessions that take the feeds and give the results that TensorFlow 1's did."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...api import execution_modes
from ...core import dtypes
from ...core.arrays import Array, first_leaf
from ...core.graph.graph import Graph
from ...core.graph.operation import Output
from ...core.operands.composite import Composite, CompositeArray
from ...core.operands.operand import Operand
from ...core.session import session
from ...core.session.plan import RunSettings
from ...core.session.preparing import Runner
from ...core.session.run_buffers import feed_array
from ...errors import OpError as OpError
from .tensors import IndexedSlicesValue


def _cast_feed(edge: Output, value: object, label: str = "", keeps_text: bool = False) -> Array:
    """Casts as NumPy does, so that a fraction fed as an integer is cut off. Only a single int has to fit."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf" and edge.dtype is not dtypes.string:
        return _cast(value, edge)
    try:
        return feed_array(edge, value, label, keeps_text)
    except TypeError as refusal:
        if edge.dtype is dtypes.string or isinstance(first_leaf(value), Operand):
            raise
        if isinstance(value, int) and not edge.dtype.is_bool:
            raise
        try:
            return _cast(value, edge)
        except (TypeError, ValueError, OverflowError):
            raise refusal from None


def _cast(value: object, edge: Output) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.asarray(value) if edge.dtype.is_integer else value, edge.dtype.numpy, "C")


def _is_sparse_gradient(item: object) -> bool:
    return isinstance(item, Composite) and hasattr(item, "dense_shape") and not isinstance(item, CompositeArray)


class Session(session.Session):
    """It casts what is fed, and gives an IndexedSlicesValue for a sparse gradient."""

    @session.graph_may_come_first
    def __init__(
        self, target: str | bytes | Graph | None = "", graph: Graph | None = None, config: Any = None, **options: Any
    ) -> None:
        super().__init__(target, graph, config, **options)
        self._is_entered = False
        self.connection.feed_array = _cast_feed

    @property
    def _closed(self) -> bool:
        """Programs read it, for want of a public name."""
        return self.connection.is_closed

    def __enter__(self) -> session.Session:
        if self._is_entered:
            raise RuntimeError("The inner `with session:` would close it too early: use `session.as_default()`")
        self._is_entered = True
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        self._is_entered = False
        super().__exit__(*exception)

    def prepare(self, fetches: Sequence[object], feeds: Sequence[object]) -> Runner:
        if not any(map(_is_sparse_gradient, [*fetches, *feeds])):
            return super().prepare(fetches, feeds)
        groups: list[Any] = [getattr(item, "parts", None) if _is_sparse_gradient(item) else None for item in fetches]
        wanted = [part for item, parts in zip(fetches, groups, strict=True) for part in parts or [item]]
        # Each edge to feed, with the place of its value among those given and, for a sparse gradient, within that.
        places: list[tuple[object, int, int | None]] = []
        for place, item in enumerate(feeds):
            if _is_sparse_gradient(item):
                places += [(part, place, index) for index, part in enumerate(item.parts)]  # type: ignore[attr-defined]
            else:
                places.append((item, place, None))
        edges = [edge for edge, _, _ in places]
        run = super().prepare(wanted, edges)

        def run_in_parts(values: Collection[object], settings: RunSettings | None = None) -> list[Any]:
            given: list[Any] = list(values)
            fed = [given[place] if index is None else given[place][index] for _, place, index in places]
            results = iter(run(fed, settings))
            return [next(results) if parts is None else _slices([next(results) for _ in parts]) for parts in groups]

        return run_in_parts


def _slices(parts: list[Any]) -> IndexedSlicesValue:
    return IndexedSlicesValue(parts[0], parts[1], parts[2] if len(parts) > 2 else None)


class InteractiveSession(execution_modes.InteractiveSession, Session):
    """The default session, from when it is made until it is closed."""
