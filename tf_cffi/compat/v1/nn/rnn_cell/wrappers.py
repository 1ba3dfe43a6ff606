"""Cells that are made of other cells."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..... import nn, ops, random
from .....api import nest
from .....api.variable_scopes import variable_scope
from .....control.tensor_arrays import TensorArray
from .....core.dtypes import DTypeLike
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....dispatch import convert, graph_of, peek_constant
from .base import LSTMStateTuple, Nested, RNNCell, Scope, assert_like_rnncell, can_sweep, paired, zeros_for


class MultiRNNCell(RNNCell):
    """Cells in a stack: each one's output is the next one's input."""

    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not nest.is_nested(cells):
            raise TypeError(f"MultiRNNCell takes a list or a tuple of cells, not {cells!r}")
        if not cells:
            raise ValueError("MultiRNNCell needs at least one cell")
        if not state_is_tuple and any(nest.is_nested(cell.state_size) for cell in cells):
            raise ValueError("Some of the cells have tuples as their states, so state_is_tuple has to be set")
        self._cells, self._state_is_tuple = cells, state_is_tuple

    @property
    def state_size(self) -> Nested:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Nested:
        return self._cells[-1].output_size

    def can_sweep(self) -> bool:
        return all(map(can_sweep, self._cells))

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Nested:
        if not self._state_is_tuple:
            return super().zero_state(batch_size, dtype)
        with graph_of(batch_size).name_scope(f"{type(self).__name__}ZeroState"):
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def call(self, inputs: Nested, state: Nested) -> tuple[Nested, Nested]:
        if not self._state_is_tuple:
            state = ops.split_v(state, [cell.state_size for cell in self._cells], 1, len(self._cells))
        elif not nest.is_nested(state) or len(state) < len(self._cells):
            raise ValueError(f"Expected state to be a tuple of length {len(self._cells)}, not {state!r}")
        states = []
        for index, cell in enumerate(self._cells):
            with variable_scope(f"cell_{index}"):
                inputs, new = cell(inputs, state[index])
            states.append(new)
        if self._state_is_tuple:
            return inputs, tuple(states)
        return inputs, ops.concat_v2(states, 1) if len(states) > 1 else states[0]


class Wrapper(RNNCell):
    """A cell around another, whose sizes it has."""

    def __init__(self, cell: RNNCell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        assert_like_rnncell("cell", cell)
        self.cell = self._cell = cell

    @property
    def state_size(self) -> Nested:
        return self._cell.state_size

    @property
    def output_size(self) -> Nested:
        return self._cell.output_size

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Nested:
        with graph_of(batch_size).name_scope(f"{type(self).__name__}ZeroState"):
            return self._cell.zero_state(batch_size, dtype)


def _all_but_memory(state: Nested) -> Nested:
    return LSTMStateTuple(c=False, h=True) if isinstance(state, LSTMStateTuple) else not isinstance(state, TensorArray)


def _chosen(state: Nested, visitor: Callable[[Nested], Nested]) -> Iterator[bool]:
    """For each tensor of the state, whether the visitor picks it and all the levels above it."""
    verdict = visitor(state)
    if not nest.is_nested(state):
        yield bool(verdict)
        return
    parts = [state[key] for key in sorted(state)] if isinstance(state, dict) else state
    verdicts = nest.flatten(verdict) if nest.is_nested(verdict) else [verdict] * len(parts)
    for part, goes_on in zip(parts, verdicts, strict=True):
        yield from _chosen(part, visitor) if goes_on else [False] * len(nest.flatten(part))


class DropoutWrapper(Wrapper):
    """Drops parts of a cell's inputs, outputs and state. With `variational_recurrent`, the same ones at each step."""

    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: TensorLike = 1.0,
        output_keep_prob: TensorLike = 1.0,
        state_keep_prob: TensorLike = 1.0,
        variational_recurrent: bool = False,
        input_size: Nested = None,
        dtype: DTypeLike | None = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Nested], Nested] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        if dropout_state_filter_visitor is not None and not callable(dropout_state_filter_visitor):
            raise TypeError("dropout_state_filter_visitor must be callable")
        self._seed, self._visitor = seed, dropout_state_filter_visitor or _all_but_memory
        self._keep: dict[str, TensorLike] = {}  # for the roles that may lose anything
        for role, keep in ("input", input_keep_prob), ("output", output_keep_prob), ("state", state_keep_prob):
            known = peek_constant(keep) if isinstance(keep, Operand) else keep
            if known is not None and not 0 <= known <= 1:
                raise ValueError(f"{role}_keep_prob must be between 0 and 1, not {known}")
            if isinstance(keep, Operand) or keep < 1:
                self._keep[role] = keep
        self._noise: dict[str, list[Operand]] = {}
        if not variational_recurrent:
            return
        if dtype is None or ("input" in self._keep and input_size is None):
            raise ValueError("variational_recurrent needs a dtype, and an input_size if input_keep_prob may be below 1")
        sizes = {"input": input_size, "output": cell.output_size, "state": cell.state_size}
        for role in self._keep:
            self._noise[role] = [
                random.uniform(ops.shape(zeros_for(1, size, dtype)), dtype=dtype, seed=self._seed_for(role, index))
                for index, size in enumerate(nest.flatten(sizes[role]))
            ]

    @property
    def wrapped_cell(self) -> RNNCell:
        return self._cell

    def can_sweep(self) -> bool:
        return "state" not in self._keep and self._seed is None and can_sweep(self._cell)

    def _seed_for(self, role: str, index: int) -> int | None:
        if self._seed is None:
            return None
        return int(hashlib.md5(f"{self._seed}{role}_{index}".encode()).hexdigest()[:8], 16) & 0x7FFFFFFF

    def _drop(self, role: str, values: Nested) -> Nested:
        if role not in self._keep:
            return values
        keep, leaves = self._keep[role], nest.flatten(values)
        chosen = _chosen(values, self._visitor) if role == "state" else itertools.repeat(True)
        for index in itertools.compress(range(len(leaves)), chosen):
            value = convert(leaves[index])
            if self._noise:
                leaves[index] = value / keep * ops.floor(self._noise[role][index] + keep)
            else:
                leaves[index] = nn.dropout(value, keep, seed=self._seed_for(role, index))
        return nest.pack_sequence_as(values, leaves)

    def __call__(self, inputs: Nested, state: Nested, scope: Scope = None) -> Any:
        output, state = self._cell(self._drop("input", inputs), state, scope=scope)
        return self._drop("output", output), self._drop("state", state)


def _sums(inputs: Nested, outputs: Nested) -> Nested:
    return nest.pack_sequence_as(inputs, [ops.add_n([given, made]) for given, made in paired(inputs, outputs)])


class ResidualWrapper(Wrapper):
    """Adds a cell's inputs to its outputs, or joins them with `residual_fn(inputs, outputs)`."""

    def __init__(
        self, cell: RNNCell, residual_fn: Callable[[Nested, Nested], Nested] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn

    def can_sweep(self) -> bool:
        return self._residual_fn is None and can_sweep(self._cell)

    def __call__(self, inputs: Nested, state: Nested, scope: Scope = None) -> Any:
        output, state = self._cell(inputs, state, scope=scope)
        return (self._residual_fn or _sums)(inputs, output), state


class DeviceWrapper(Wrapper):
    """Runs a cell on a device."""

    def __init__(self, cell: RNNCell, device: str, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def can_sweep(self) -> bool:
        return can_sweep(self._cell)

    def __call__(self, inputs: Nested, state: Nested, scope: Scope = None) -> Any:
        with graph_of().device(self._device):
            return self._cell(inputs, state, scope=scope)
