"""Which requests may share a call, whether that pays, and how their rows are joined and parted."""

from __future__ import annotations

import dataclasses
import itertools
import logging
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import nest
from ..core.graph.operation import Output
from ..core.native import protos
from ..graphdef.edges import Edge
from ..graphdef.flat_graph import FlatGraph
from ..graphdef.rows.conduct import Conduct, conduct_of, pin_bin_counts
from ..graphdef.rows.independence import Verdict, judge
from ..models.inspecting.interior import Interior
from ..models.signature import Signature

Arrays = dict[str, np.ndarray[Any, Any]]

MAX_ROWS = 256
MAX_BYTES = 4 * 2**20
MAX_SECONDS = 0.05  # that the members would take one by one: a longer batch gains little, and keeps them all waiting
_QUICK_SECONDS = 0.0005  # a few times what it costs to hand a call to a thread and back
_SLOW_CALLS = 3  # in a row, since any one may have been interrupted
_GAIN = 0.9
_TRIAL_EVERY = 32  # of the chances to batch, one goes the way that seemed slower, as the measure may have been unlucky

_log = logging.getLogger("tf_cffi.serving")


@dataclasses.dataclass(eq=False)
class Lane:
    """What is known of the requests that fit together."""

    quick_size: int = -1  # the largest that took only microseconds
    slow_calls: int = 0
    alone: float = 0.0  # seconds for a row, or 0 until measured
    batched: float = 0.0
    chances: int = 0
    is_judged: bool = False
    axes: tuple[int | None, ...] | None = None  # of the rows in each output, if they may be batched

    def record_alone(self, seconds: float, rows: int, size: int) -> None:
        self.alone = _average(self.alone, seconds / max(rows, 1))
        if seconds < _QUICK_SECONDS:
            self.quick_size, self.slow_calls = max(self.quick_size, size), 0
        elif size <= self.quick_size:
            self.slow_calls += 1
            if self.slow_calls >= _SLOW_CALLS:
                self.quick_size, self.slow_calls = -1, 0

    def record_batch(self, seconds: float, rows: int) -> None:
        self.batched = _average(self.batched, seconds / rows)

    def takes_the_chance(self) -> bool:
        self.chances += 1
        return (self.batched < _GAIN * self.alone) != (self.chances % _TRIAL_EVERY == 0)

    def has_room(self, rows: int, size: int) -> bool:
        return rows <= MAX_ROWS and size <= MAX_BYTES and rows * self.alone <= MAX_SECONDS


def _average(average: float, latest: float) -> float:
    """Falls sooner than it rises, since interruptions and first calls only ever add time."""
    return average + (latest - average) * (0.5 if latest < average else 0.2) if average else latest


def measure(inputs: Arrays) -> tuple[Hashable, int, int]:
    """What names their lane, their number of rows or 0 if they have no such thing, and their size in bytes."""
    counts, size, layout = set(), 0, []
    for key, array in inputs.items():
        counts.add(len(array) if array.ndim else 0)
        size += array.nbytes + (sum(map(len, array.flat)) if array.dtype.hasobject else 0)
        layout.append((key, array.dtype, array.shape[1:]))
    rows = counts.pop() if len(counts) == 1 else 0
    name = frozenset(layout if rows else [(key, array.dtype, array.shape, None) for key, array in inputs.items()])
    return name, rows, size + rows


def joined(requests: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([inputs[key] for inputs in requests]) for key in requests[0]}


def parted(results: Arrays, axes: Sequence[int | None], counts: Sequence[int]) -> list[Arrays] | None:
    """A copy of its own rows for each request, or None if the results do not have those rows."""
    parts: list[Arrays] = [{} for _ in counts]
    *starts, total = bounds = [0, *itertools.accumulate(counts)]
    for (key, array), axis in zip(results.items(), axes, strict=True):
        if axis is not None and (axis >= array.ndim or array.shape[axis] != total):
            return None
        for part, start, stop in zip(parts, starts, bounds[1:], strict=True):
            part[key] = (array if axis is None else array[(slice(None),) * axis + (slice(start, stop),)]).copy()
    return parts


def signature_conduct(signature: Signature) -> Conduct:
    try:
        return conduct_of(_opened(signature), list(map(_edge, nest.flatten(signature.inputs))))
    except ValueError:  # calls nested without end
        return Conduct(is_pure=False, is_bounded=False, may_never_end=True)


def judge_rows(signature: Signature, row_shapes: Mapping[str, tuple[int, ...]]) -> Verdict:
    """For a signature that is given these inputs, with rows of these shapes."""
    inputs, outputs = [signature.inputs[key] for key in row_shapes], list(signature.outputs.values())
    feeds = [edge for edge in inputs if isinstance(edge, Output)]
    fetches = [edge for edge in outputs if isinstance(edge, Output)]
    if len(feeds) < len(inputs) or len(fetches) < len(outputs) or not fetches:
        return Verdict("dependent", "It takes or gives something other than dense tensors")
    if any(edge.static_shape is not None and tuple(edge.static_shape[:1]) != (None,) for edge in feeds):
        return Verdict("dependent", "An input has a fixed number of rows")
    return judge(
        _opened(signature),
        protos.VersionDef.FromString(signature.session.graph.serialized_versions()),
        {_edge(edge): (edge.dtype, shape) for edge, shape in zip(feeds, row_shapes.values(), strict=True)},
        list(map(_edge, fetches)),
    )


def batch_axes(signature: Signature, inputs: Arrays, is_asked_for: bool) -> tuple[int | None, ...] | None:
    """The axis of the rows in each output, or None if inputs like these are not to be batched."""
    verdict = judge_rows(signature, {key: array.shape[1:] for key, array in inputs.items()})
    _log.debug("The rows of the signature %r are %s. %s", signature.name, verdict.rows, verdict.reason)
    return verdict.axes if verdict.rows == "independent" or (verdict.rows == "unknown" and is_asked_for) else None


def _opened(signature: Signature) -> FlatGraph:
    """A copy of its own, as the analysis changes it and `signature.interior` would keep it in memory."""
    graph = Interior(signature.session, nest.flatten([signature.outputs, signature.targets])).flat
    pin_bin_counts(graph)
    return graph


def _edge(output: Output) -> Edge:
    return Edge(output.op.name, output.index)
