"""Running a cell over all the steps of a batch before the next cell starts.

The cells are called once, with the rows of all steps as one tall batch. Wrappers that treat each row by itself need not
know. A cell proper multiplies all its inputs by their weights at once, and loops only over what depends on the state.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from contextvars import ContextVar

from ..... import ops
from .....control.loops import while_loop
from .....control.tensor_arrays import TensorArray
from .....core.operands.operand import Operand

current: ContextVar[Sweep | None] = ContextVar("sweep", default=None)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A sequence runs on past its length, and its final state is picked out afterwards."""

    steps: int | Operand
    batch: int | Operand
    lengths: Operand | None  # from 0 to `steps`
    parallel_iterations: int

    def by_step(self, rows: Operand) -> Operand:
        assert rows.static_shape
        return ops.reshape(rows, [self.steps, self.batch, rows.static_shape[1]])

    def run(
        self, step: Callable[..., Sequence[Operand]], inputs: Sequence[Operand], state: Sequence[Operand]
    ) -> tuple[Operand, Sequence[Operand]]:
        """Repeats `state = step(*inputs, *state)`. The last part of the state is the output."""
        sources = [TensorArray(rows.dtype, self.steps).unstack(self.by_step(rows)) for rows in inputs]
        count = 1 if self.lengths is None else len(state)

        def body(time: Operand, old: Sequence[Operand], kept: Sequence[TensorArray]) -> tuple[object, ...]:
            new = step(*[source.read(time) for source in sources], *old)
            for before, after in zip(old, new, strict=True):
                after.set_shape(before.static_shape)
            return time + 1, list(new), [array.write(time, x) for array, x in zip(kept, new[-count:], strict=True)]

        start = 0, list(state), [TensorArray(part.dtype, self.steps) for part in state[-count:]]
        _, last, kept = while_loop(
            lambda time, *_: time < self.steps, body, start, parallel_iterations=self.parallel_iterations
        )
        histories = [array.stack() for array in kept]
        if self.lengths is None:
            return _as_rows(histories[-1]), last
        return self.results(histories, state)

    def results(self, histories: Sequence[Operand], initial: Sequence[Operand]) -> tuple[Operand, Sequence[Operand]]:
        """The outputs and the final state, given each part of the state after every step."""
        rows = [_as_rows(history) for history in histories]
        if self.lengths is None:
            return rows[-1], [history[-1] for history in histories]
        last = ops.maximum(self.lengths - 1, 0) * self.batch + ops.range(0, self.batch, 1)
        pairs = zip(rows, initial, strict=True)
        return rows[-1], [ops.select(self.lengths > 0, ops.gather_v2(part, last, 0), first) for part, first in pairs]


def _as_rows(history: Operand) -> Operand:
    assert history.static_shape
    return ops.reshape(history, [-1, history.static_shape[2]])
