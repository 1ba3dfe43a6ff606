"""Finds out whether each row of a graph's results comes from that row of its inputs alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ...core.native.protos import Message
from ..edges import Edge
from ..flat_graph import FlatGraph


class Verdict(NamedTuple):
    rows: Literal["independent", "dependent", "unknown"]
    reason: str = ""
    axes: tuple[int | None, ...] = ()  # of the rows in each result, or None where it is the same for all


def judge(
    graph: FlatGraph, versions: Message, feeds: Mapping[Edge, tuple[int, ...]], fetches: Sequence[Edge]
) -> Verdict:
    return Verdict("unknown", "", (0,) * len(fetches))
