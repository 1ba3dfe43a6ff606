"""Sparse and ragged tensors as fetches and feeds. A run without them does not come through here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .. import nest
from ..behaviour import Behaviour
from ..composite_values import SparseValue, parts_like
from ..operands.composite import CompositeArray
from .connection import Connection
from .plan import RunSettings
from .preparing import Runner, prepare


def opened(structure: Any) -> Any:
    """The structure with a SparseValue or RaggedValue of edges for each sparse or ragged tensor."""
    return nest.map_structure(lambda leaf: leaf.as_value() if isinstance(leaf, CompositeArray) else leaf, structure)


def fed_parts(feeds: Iterable[object], values: Iterable[object]) -> list[object]:
    """A value for each edge of the opened feeds."""
    parts: list[object] = []
    for feed, value in zip(feeds, values, strict=True):
        if isinstance(feed, CompositeArray):
            template = feed.as_value()
            if Behaviour.is_v1 and isinstance(template, SparseValue) and isinstance(value, list):
                value = tuple(value)
            own = parts_like(template, value, feed)
            feed.require_fit(own)
            parts += own
        else:
            parts.append(value)
    return parts


def prepare_whole(connection: Connection, fetches: Sequence[object], feeds: Sequence[object]) -> Runner:
    """As `prepare`, with one value for each sparse or ragged fetch and feed."""
    fetches_any, feeds_any = (any(isinstance(item, CompositeArray) for item in side) for side in (fetches, feeds))
    if not (fetches_any or feeds_any):
        return prepare(connection, fetches, feeds)
    structure = opened(list(fetches))
    run = prepare(connection, nest.flatten(structure), nest.flatten(opened(feeds)))

    def run_whole(values: Collection[object], settings: RunSettings | None = None) -> list[Any]:
        results = run(fed_parts(feeds, values) if feeds_any else values, settings)
        return nest.pack(structure, results) if fetches_any else results

    return run_whole
