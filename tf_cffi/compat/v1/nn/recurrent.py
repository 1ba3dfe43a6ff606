"""Running cells over sequences, in a loop or unrolled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import ops
from ....api import nest
from ....api.assertions import checked
from ....api.variable_scopes import variable_scope
from ....control.loops import while_loop
from ....control.tensor_arrays import TensorArray
from ....core import dtypes, shapes
from ....core.dtypes import DTypeLike
from ....core.operands import scopes
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert
from .rnn_cell import sweeps
from .rnn_cell.base import Nested, RNNCell, Scope, assert_like_rnncell, can_sweep, paired, size_of, zeros_for


def _known(size: int | Operand) -> int | None:
    return None if isinstance(size, Operand) else size


def _rank(x: Operand) -> int:
    if x.static_shape is None or len(x.static_shape) < 2:
        raise ValueError(f"A recurrent network takes sequences with a known rank of at least 2, not {x!r}")
    return len(x.static_shape)


def _row_sizes(x: Operand) -> list[int | Operand]:
    return [size_of(x, axis) for axis in range(2, _rank(x))]


def _swap_time_and_batch(x: Operand, name: str | None = None) -> Operand:
    return ops.transpose(x, [1, 0, *range(2, _rank(x))], name)


def _lengths(sequence_length: TensorLike, batch: int | Operand) -> Operand | None:
    if sequence_length is None:
        return None
    lengths = ops.cast(convert(sequence_length), dtypes.int32)
    if not shapes.compatible(lengths.static_shape, (_known(batch),)):
        raise ValueError(f"sequence_length must be a vector with a length for each sequence, not {lengths!r}")
    if isinstance(batch, Operand) or not shapes.is_known(lengths.static_shape):
        lengths = ops.ensure_shape(lengths, (None,))
        count = ops.size(lengths)
        lengths = checked(lengths, ops.equal(count, batch), "sequence_length has", count, "items for a batch of", batch)
        lengths.set_shape((_known(batch),))
    return lengths


def _first_state(cell: RNNCell, initial_state: Nested, batch: int | Operand, dtype: DTypeLike | None) -> Nested:
    assert_like_rnncell("cell", cell)
    if initial_state is not None:
        return initial_state
    if dtype is None:
        raise ValueError("If there is no initial_state, you must give a dtype")
    return cell.zero_state(batch, dtype)


def _held_back(is_over: Operand, old: Nested, new: Nested) -> Nested:
    """The old state of the sequences that are over, and the new one of the others."""
    return nest.pack_sequence_as(
        new,
        [
            after if isinstance(after, TensorArray) or after.static_shape == () else ops.select(is_over, before, after)
            for before, after in paired(old, new)
        ],
    )


def _in_a_loop(
    cell: RNNCell, inputs: Nested, state: Nested, plan: sweeps.Sweep, dtype: DTypeLike | None
) -> tuple[Any, Any]:
    sources = [TensorArray(x.dtype, plan.steps).unstack(x) for x in nest.flatten(inputs)]
    if dtype is None:
        found = {convert(part).dtype for part in nest.flatten(state) if not isinstance(part, TensorArray)}
        if len(found) != 1:
            raise ValueError(f"The state has the dtypes {found}: give the dtype of the outputs")
        dtype = found.pop()
    arrays = [TensorArray(dtype, plan.steps) for _ in nest.flatten(cell.output_size)]

    def body(time: Operand, arrays: list[TensorArray], old: Nested) -> tuple[object, ...]:
        output, new = cell(nest.pack_sequence_as(inputs, [source.read(time) for source in sources]), old)
        if plan.lengths is not None:
            new = _held_back(time >= plan.lengths, old, new)
        for before, after in paired(old, new):
            if isinstance(after, Operand) and shapes.compatible(before.static_shape, after.static_shape):
                after.set_shape(before.static_shape)
        written = []
        for array, size, part in zip(arrays, nest.flatten(cell.output_size), nest.flatten(output), strict=True):
            if not isinstance(size, Operand) and not shapes.is_known(part.static_shape and part.static_shape[1:]):
                part.set_shape(zeros_for(plan.batch, size, dtype).static_shape)
            written.append(array.write(time, part))
        return time + 1, written, new

    _, arrays, state = while_loop(
        lambda time, *_: time < plan.steps, body, (0, arrays, state), parallel_iterations=plan.parallel_iterations
    )
    stacks = [array.stack() for array in arrays]  # without any step, they do not know the size of the batch
    outputs = [ops.reshape(x, [plan.steps, plan.batch, *_row_sizes(x)]) for x in stacks]
    return nest.pack_sequence_as(cell.output_size, outputs), state


def _in_a_sweep(cell: RNNCell, inputs: Operand, state: Nested, plan: sweeps.Sweep) -> tuple[Operand, Nested]:
    rows = ops.reshape(inputs, [-1, size_of(inputs, 2)])
    with scopes.setting(sweeps.current, plan):
        rows, state = cell(rows, state)
    outputs = plan.by_step(rows)
    outputs.set_shape((None, _known(size_of(nest.flatten(state)[0], 0)), None))
    return outputs, state


def dynamic_rnn(
    cell: RNNCell,
    inputs: Nested,
    sequence_length: TensorLike = None,
    initial_state: Nested = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Scope = None,
) -> tuple[Nested, Nested]:
    """The outputs of all steps and the final state. Past a sequence's length, outputs are 0 and its state stays."""
    with variable_scope(scope or "rnn"):
        leaves = [convert(x) if time_major else _swap_time_and_batch(convert(x)) for x in nest.flatten(inputs)]
        for x in leaves:
            _rank(x)
            assert x.static_shape
            if not shapes.is_known(x.static_shape[2:]):
                raise ValueError(f"All sizes of the inputs but those of the batch and of time must be known: {x!r}")
            leaves[0].set_shape((*x.static_shape[:2], *[None] * (_rank(leaves[0]) - 2)))
        total, batch = size_of(leaves[0], 0), size_of(leaves[0], 1)
        state, steps = _first_state(cell, initial_state, batch, dtype), total
        if (lengths := _lengths(sequence_length, batch)) is not None:
            lengths = ops.minimum(ops.maximum(lengths, 0), total)
            steps = ops.minimum(ops.maximum(ops.max(lengths, 0), 1), total)
            leaves = [x[:steps] for x in leaves]
        plan = sweeps.Sweep(steps, batch, lengths, parallel_iterations or 32)
        if can_sweep(cell) and not nest.is_nested(inputs) and _rank(leaves[0]) == 3 and _known(total) != 0:
            outputs, state = _in_a_sweep(cell, leaves[0], state, plan)
        else:
            outputs, state = _in_a_loop(cell, nest.pack_sequence_as(inputs, leaves), state, plan, dtype)

        def finished(x: Operand) -> Operand:
            rank = _rank(x)
            if lengths is not None:
                is_within = ops.reshape(ops.expand_dims(ops.range(0, steps, 1), 1) < lengths, [-1])
                rows = ops.reshape(x, [-1, *_row_sizes(x)])
                masked = ops.reshape(ops.select(is_within, rows, ops.zeros_like(rows)), ops.shape(x))
                masked.set_shape(x.static_shape)
                x = ops.pad(masked, [[0, total - steps], *[[0, 0]] * (rank - 1)])
                x.set_shape((None, *(masked.static_shape or ())[1:]))
            x.set_shape((_known(total), _known(batch), *[None] * (rank - 2)))
            return x if time_major else _swap_time_and_batch(x, "transpose_1")

        return nest.map_structure(finished, outputs), state


def _reversed(values: Nested, sequence_length: TensorLike, time_axis: int) -> Nested:
    """Each sequence backwards, with its padding still at the end."""
    if sequence_length is None:
        return nest.map_structure(lambda x: ops.reverse_v2(x, [time_axis]), values)
    lengths = ops.cast(convert(sequence_length), dtypes.int64)
    return nest.map_structure(lambda x: ops.reverse_sequence(x, lengths, time_axis, 1 - time_axis), values)


def bidirectional_dynamic_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Nested,
    sequence_length: TensorLike = None,
    initial_state_fw: Nested = None,
    initial_state_bw: Nested = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Scope = None,
) -> tuple[tuple[Nested, Nested], tuple[Nested, Nested]]:
    """The outputs and the final states, each as a pair: forward and backward."""
    options, axis = (dtype, parallel_iterations, swap_memory, time_major), 0 if time_major else 1
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as inner:
            forward, state_fw = dynamic_rnn(cell_fw, inputs, sequence_length, initial_state_fw, *options, inner)
        with variable_scope("bw") as inner:
            inputs = _reversed(inputs, sequence_length, axis)
            backward, state_bw = dynamic_rnn(cell_bw, inputs, sequence_length, initial_state_bw, *options, inner)
    return (forward, _reversed(backward, sequence_length, axis)), (state_fw, state_bw)


def static_rnn(
    cell: RNNCell,
    inputs: Sequence[Nested],
    initial_state: Nested = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> tuple[list[Nested], Nested]:
    """As `dynamic_rnn`, but with a list of inputs and one of outputs, and a copy of the cell's ops for each step."""
    if not nest.is_nested(inputs):
        raise TypeError(f"The inputs must be a sequence, with an item for each step, not {inputs!r}")
    if not inputs:
        raise ValueError("The inputs must not be empty")
    with variable_scope(scope or "rnn") as opened:
        batch = size_of(convert(nest.flatten(inputs[0])[0]), 0)
        state, lengths = _first_state(cell, initial_state, batch, dtype), _lengths(sequence_length, batch)
        outputs = []
        for time, given in enumerate(inputs):
            if time:
                opened.reuse_variables()
            output, new = cell(given, state)
            if lengths is not None:
                is_over = lengths <= time
                output = _held_back(is_over, nest.map_structure(ops.zeros_like, output), output)
                new = _held_back(is_over, state, new)
            outputs.append(output)
            state = new
        return outputs, state


def _reversed_list(values: Sequence[Nested], sequence_length: TensorLike) -> list[Nested]:
    if sequence_length is None:
        return list(reversed(values))
    stacks = [ops.pack(same) for same in zip(*map(nest.flatten, values), strict=True)]
    columns = [ops.unpack(stack, len(values)) for stack in _reversed(stacks, sequence_length, 0)]
    return [nest.pack_sequence_as(values[0], parts) for parts in zip(*columns, strict=True)]


def static_bidirectional_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Sequence[Nested],
    initial_state_fw: Nested = None,
    initial_state_bw: Nested = None,
    dtype: DTypeLike | None = None,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> tuple[list[Nested], Nested, Nested]:
    """Each step's forward and backward outputs side by side, and the two final states."""
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as inner:
            forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, inner)
        with variable_scope("bw") as inner:
            inputs = _reversed_list(inputs, sequence_length)
            backward, state_bw = static_rnn(cell_bw, inputs, initial_state_bw, dtype, sequence_length, inner)
    pairs = zip(nest.flatten(forward), nest.flatten(_reversed_list(backward, sequence_length)), strict=True)
    return nest.pack_sequence_as(forward, [ops.concat_v2(pair, -1) for pair in pairs]), state_fw, state_bw
