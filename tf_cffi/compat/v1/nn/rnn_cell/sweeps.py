"""Running a cell over all the steps of a batch before the next cell starts.

The cells are called once, with the rows of all steps as one tall batch. Wrappers that treat each row by itself need not
know. A cell proper multiplies all its inputs by their weights at once, and loops only over what depends on the state.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from contextvars import ContextVar

from ..... import ops
from .....control.loops import Loop
from .....control.tensor_arrays import stack_list
from .....core.operands.operand import Operand
from .....dispatch import graph_of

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
        # Plain lists that shrink and grow take fewer ops in each step, and in its gradient, than TensorArrays.
        loop = Loop(graph_of(*inputs), "while")
        sequences = [ops.reverse_v2(self.by_step(rows), [0]) for rows in inputs]
        sources = [loop.carry(ops.tensor_list_from_tensor(sequence, -1)) for sequence in sequences]
        carried, given = [loop.carry(part) for part in state], []
        with loop.body.tracing():
            for source, sequence in zip(sources, sequences, strict=True):
                source.following, item = ops.tensor_list_pop_back(source.current, -1, sequence.dtype)
                item.set_shape(sequence.static_shape and sequence.static_shape[1:])
                given.append(item)
            for part, new in zip(carried, step(*given, *[part.current for part in carried]), strict=True):
                new.set_shape(part.current.static_shape)
                part.following = new
        kept = [(loop.collect(part.following), part.following) for part in carried]
        loop.close(lambda values: values[0] < self.steps, self.parallel_iterations)
        histories = [stack_list(items.final, last.dtype, last.static_shape, None) for items, last in kept]
        if self.lengths is None:
            return _as_rows(histories[-1]), [part.final for part in carried]
        return self.results(histories, state)

    def results(self, histories: Sequence[Operand], initial: Sequence[Operand]) -> tuple[Operand, Sequence[Operand]]:
        """The outputs and the final state, given each part of the state after every step."""
        rows = [_as_rows(history) for history in histories]
        if self.lengths is None:
            ends = zip(histories, initial, strict=True)  # there may be no steps
            return rows[-1], [ops.concat_v2([first[None], history[-1:]], 0)[-1] for history, first in ends]
        last = ops.maximum(self.lengths - 1, 0) * self.batch + ops.range(0, self.batch, 1)
        pairs = zip(rows, initial, strict=True)
        return rows[-1], [ops.select(self.lengths > 0, ops.gather_v2(part, last, 0), first) for part, first in pairs]


def _as_rows(history: Operand) -> Operand:
    assert history.static_shape
    return ops.reshape(history, [-1, history.static_shape[2]])
