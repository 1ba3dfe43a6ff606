"""Stacks of bidirectional layers, in which each layer sees both directions of the one below."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..... import ops
from .....api.variable_scopes import variable_scope
from .....core.dtypes import DTypeLike
from .....core.operands.target import TensorLike
from ...nn.recurrent import bidirectional_dynamic_rnn
from ...nn.recurrent import static_bidirectional_rnn as static_bidirectional_rnn
from ...nn.recurrent import static_rnn as static_rnn
from ...nn.rnn_cell.base import Nested, RNNCell, Scope

_Results = tuple[Nested, Nested, Nested]  # the outputs, and the forward and backward states


def _stacked(
    layer: Callable[..., _Results],
    inputs: Nested,
    cells: Sequence[Sequence[RNNCell]],
    states: Sequence[Sequence[Nested] | None],
    scope: Scope,
) -> _Results:
    count = len(cells[0])
    columns = [*cells, *[[None] * count if given is None else given for given in states]]
    if not count or any(len(column) != count for column in columns):
        raise ValueError("A stack needs as many cells and initial states in each direction, and at least one")
    finals = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, arguments in enumerate(zip(*columns, strict=True)):
            with variable_scope(f"cell_{index}") as inner:
                inputs, *pair = layer(inputs, inner, *arguments)
            finals.append(pair)
    forward, backward = zip(*finals, strict=True)
    return inputs, forward, backward


def stack_bidirectional_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: Sequence[Nested],
    initial_states_fw: Sequence[Nested] | None = None,
    initial_states_bw: Sequence[Nested] | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> _Results:
    """The top layer's outputs as a list, and each layer's final forward and backward states."""

    def layer(below: Nested, inner: Scope, fw: RNNCell, bw: RNNCell, state_fw: Nested, state_bw: Nested) -> _Results:
        return static_bidirectional_rnn(fw, bw, below, state_fw, state_bw, dtype, sequence_length, inner)

    return _stacked(layer, inputs, [cells_fw, cells_bw], [initial_states_fw, initial_states_bw], scope)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: TensorLike,
    initial_states_fw: Sequence[Nested] | None = None,
    initial_states_bw: Sequence[Nested] | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Scope = None,
    swap_memory: bool = False,
) -> _Results:
    """The top layer's outputs, and each layer's final forward and backward states."""

    def layer(below: Nested, inner: Scope, fw: RNNCell, bw: RNNCell, state_fw: Nested, state_bw: Nested) -> _Results:
        outputs, states = bidirectional_dynamic_rnn(
            fw, bw, below, sequence_length, state_fw, state_bw, dtype, parallel_iterations, swap_memory, time_major
        )
        return ops.concat_v2(outputs, 2), *states

    return _stacked(layer, inputs, [cells_fw, cells_bw], [initial_states_fw, initial_states_bw], scope)
