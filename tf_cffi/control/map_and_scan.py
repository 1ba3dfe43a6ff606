"""`map_fn`, `scan` and the folds: loops over the first axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..core import nest, shapes
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike, shape_of
from ..core.specs import TensorSpec
from ..core.tensor import EAGER
from ..dispatch import convert, target_of
from .functions import function
from .loops import IN_PARTS, SAME, Loop, LoopVariable, advance, without_gradient
from .tensor_arrays import stack_list

# Takes the state and one row of each sequence. Gives the next state, and the results for that row.
_RowFunction = Callable[[Sequence[Operand], Sequence[Operand]], tuple[list[Operand], list[Operand]]]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks `fn(row)` for the rows of `elems`, a tensor or a structure of tensors of one length.

    The results' dtypes are inferred; `dtype`, if given, must agree with them.
    """
    structure = _sequences(elems)
    expected = fn_output_signature if dtype is None else dtype
    returned = None

    def step(state: Sequence[Operand], rows: Sequence[Operand]) -> tuple[list[Operand], list[Operand]]:
        nonlocal returned
        returned = fn(nest.pack(structure, rows))
        if expected is None:
            return [], [convert(leaf) for leaf in nest.flatten(returned)]
        kinds = nest.flatten_like(returned, expected, "The results of map_fn and their dtypes")
        kinds = [kind.dtype if isinstance(kind, TensorSpec) else kind for kind in kinds]
        return [], [convert(leaf, kind) for leaf, kind in zip(nest.flatten(returned), kinds, strict=True)]

    _, stacked = _over_rows(step, [], nest.flatten(structure), parallel_iterations or 10, back_prop, name or "map")
    return nest.pack(returned, stacked)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks each `state = fn(state, row)`. Without an `initializer`, the first row is the first state and result."""
    structure = _sequences(elems)
    sequences = [ops.reverse_v2(sequence, [0]) if reverse else sequence for sequence in nest.flatten(structure)]
    firsts = None
    if initializer is None:
        initializer = nest.pack(structure, [sequence[0] for sequence in sequences])
        firsts, sequences = [sequence[:1] for sequence in sequences], [sequence[1:] for sequence in sequences]

    def step(state: Sequence[Operand], rows: Sequence[Operand]) -> tuple[list[Operand], list[Operand]]:
        following = _next_state(fn, initializer, list(map(convert, state)), nest.pack(structure, rows))
        return following, following

    _, stacked = _over_rows(step, nest.flatten(initializer), sequences, parallel_iterations, back_prop, name or "scan")
    if firsts:
        stacked = [_prepend(first, rest) for first, rest in zip(firsts, stacked, strict=True)]
    return nest.pack(initializer, [ops.reverse_v2(value, [0]) if reverse else value for value in stacked])


def _next_state(fn: Callable[[Any, Any], Any], initializer: Any, state: Sequence[Any], row: Any) -> list[Any]:
    result = fn(nest.pack(initializer, state), row)
    leaves = nest.flatten_like(initializer, result, "The state and the result of the function")
    return [
        leaf if isinstance(leaf, (Operand, *IN_PARTS)) else convert(leaf, getattr(old, "dtype", None))
        for leaf, old in zip(leaves, state, strict=True)
    ]


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last `state = fn(state, row)`. Without an `initializer`, the first row is the first state."""
    return _fold(fn, _sequences(elems), initializer, parallel_iterations, back_prop, name or "foldl")


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """As `foldl`, from the last row to the first."""
    return _fold(fn, _sequences(elems), initializer, parallel_iterations, back_prop, name or "foldr", reverse=True)


def _fold(
    fn: Callable[[Any, Any], Any],
    structure: Any,
    initializer: Any,
    parallel_iterations: int,
    back_prop: bool,
    name: str,
    reverse: bool = False,
) -> Any:
    if not callable(fn):
        raise TypeError(f"{name} takes a function, not {fn!r}")
    sequences = nest.flatten(structure)
    if initializer is None:
        initializer = nest.pack(structure, [sequence[-1 if reverse else 0] for sequence in sequences])
        sequences = [sequence[:-1] if reverse else sequence[1:] for sequence in sequences]

    def step(state: Sequence[Operand], rows: Sequence[Operand]) -> tuple[list[Operand], list[Operand]]:
        return _next_state(fn, initializer, state, nest.pack(structure, rows)), []

    finals, _ = _over_rows(step, nest.flatten(initializer), sequences, parallel_iterations, back_prop, name, reverse)
    return nest.pack(initializer, finals)


def _prepend(first: Operand, rest: Operand) -> Operand:
    if not shapes.is_known(first.static_shape):  # an empty rest does not know the sizes of a row
        rest = ops.reshape(rest, ops.concat_v2([ops.shape(rest)[:1], ops.shape(first)[1:]], 0))
    return ops.concat_v2([first, rest], 0)


def _sequences(elems: Any) -> Any:
    """The structure, with a tensor at each leaf. Lists of plain numbers are tensors, not structure."""
    near = operands_in(nest.flatten(elems))
    if nest.is_nested(elems) and any(hasattr(leaf, "shape") and shape_of(leaf) != () for leaf in nest.flatten(elems)):
        return nest.map_structure(lambda leaf: convert(leaf, near=near), elems)
    return convert(elems)


def _over_rows(
    step: _RowFunction,
    state: Sequence[TensorLike],
    sequences: list[Operand],
    parallel_iterations: int,
    back_prop: bool,
    name: str,
    reverse: bool = False,
) -> tuple[list[Operand], list[Operand]]:
    """The last state, and the results stacked in the order of the steps."""
    if any(sequence.static_shape == () for sequence in sequences):
        raise ValueError(f"{name} goes over the first axis, so it cannot take a scalar")
    known = {sequence.static_shape[0] for sequence in sequences if sequence.static_shape} - {None}
    if len(known) > 1:
        raise ValueError(f"The sequences of {name} differ in length: {sorted(map(str, known))}")
    outer = target_of([*sequences, *state])
    if outer is EAGER:
        if known == {0}:  # only a trace can tell the results' dtypes and shapes
            return function(lambda: _over_rows(step, state, [convert(s) for s in sequences], 1, back_prop, name))()
        with outer.as_default():
            current, outcomes = list(state), []
            all_rows = list(zip(*[ops.unpack(sequence, len(sequence)) for sequence in sequences], strict=True))  # type: ignore[arg-type]
            for row in reversed(all_rows) if reverse else all_rows:
                current, results = step(current, row)
                outcomes.append(results)
            stacked = [ops.pack(column) for column in zip(*outcomes, strict=True)]
            return (current, stacked) if back_prop else nest.map_structure(without_gradient, (current, stacked))
    with outer.as_default(), outer.name_scope(name):
        # If the lengths differ at run time, the longest makes the others fail instead of being cut short.
        lengths = [(sequence.static_shape or [None])[0] for sequence in sequences]
        late = [ops.shape(sequence)[0] if n is None else n for sequence, n in zip(sequences, lengths, strict=True)]
        length = late[0] if len(late) == 1 or None not in lengths else ops.max(late, 0)
        loop = Loop(outer, name, length)
        # A gather's gradient is sparse, which keeps the backward loop linear in the length. A cast's is dense again.
        sequences = [ops.cast(x, x.dtype) if x.dtype.is_floating or x.dtype.is_complex else x for x in sequences]
        variables = [LoopVariable(loop, value, SAME) for value in state]
        with loop.body.tracing():
            index = length - 1 - loop.counter.current if reverse else loop.counter.current
            rows = [ops.gather_v2(sequence, index, 0) for sequence in sequences]
            following, results = step([variable.current for variable in variables], rows)
            advance(variables, following, name)
            results = [convert(result) for result in results]
        collected = [loop.collect(result) for result in results]
        loop.close(lambda values: ops.less(values[0], length), parallel_iterations, back_prop)
        return [variable.final for variable in variables], [
            stack_list(item.final, result.dtype, result.static_shape, next(iter(known), None))
            for item, result in zip(collected, results, strict=True)
        ]
