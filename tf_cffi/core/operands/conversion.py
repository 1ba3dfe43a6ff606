"""Finds where an op goes, and turns its inputs into values there."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from ... import errors
from .. import dtypes
from ..arrays import as_array, first_leaf, forced, has_dtype
from ..behaviour import Behaviour
from ..dtypes import DType
from ..nest import MAX_DEPTH
from ..opdefs.attrs import Attrs
from ..opdefs.definitions import Call, OpDef, op_def
from . import scopes
from .target import Input, Target, TensorLike

if TYPE_CHECKING:
    from .operand import Operand

Fallback: TypeAlias = Callable[[], Target]  # gives the target of an op that neither its inputs nor a block place

_SEQUENCES, _INT = frozenset({list, tuple}), frozenset({int})
_PLAIN = frozenset({int, float, bool, str, bytes, type(None), np.ndarray})
_body, _block = scopes.body.get, scopes.block.get


def no_fallback() -> NoReturn:
    raise TypeError("One of the inputs has to be a tensor or a variable")


def find_target(values: Iterable[TensorLike], fallback: Fallback = no_fallback) -> Target:
    """The body being traced, or else the graph of an input, or else the open block, or else where the inputs are."""
    body = _body()
    if body is not None:
        return body
    eager = None
    for value in values:
        for operand in (value,) if isinstance(value, Input) else () if type(value) in _PLAIN else operands_in((value,)):
            target = operand.target if operand.is_plain else operand.place_among(values)
            if target.is_eager:
                eager = target
            elif target.is_traced:
                raise ValueError(f"{operand!r} was made inside a branch, loop or function: return it to use it")
            else:
                return target
    return _block() or eager or fallback()


def apply_call(target: Target, call: Call, inputs: Sequence[Input], name: str | None) -> Any:
    """Applies a bound op to values of the target, and tells the open tapes. Gives what `Target.apply` gives."""
    outputs = target.apply(call, inputs, name)
    scopes.record(call, inputs, outputs)
    return outputs


def convert_at(target: Target, value: TensorLike, dtype: DType | None, name: str | None = None) -> Operand:
    """As `to_operand`, but an operand has to have the dtype too."""
    operand = to_operand(target, value, dtype, name)
    if dtype is not None and operand.dtype is not dtype:
        raise TypeError(f"{operand!r} is {operand.dtype.name} where {dtype.name} is needed")
    return operand


def convert_together(values: Sequence[TensorLike], fallback: Fallback = no_fallback) -> list[Operand]:
    """The values as operands of one dtype, in one place."""
    operands = operands_in(values)
    target, dtype = find_target(operands, fallback), operands[0].dtype if operands else common_dtype(values)
    return [convert_at(target, value, dtype) for value in values]


def dtype_of(*values: TensorLike) -> DType:
    """The dtype that `values` share as inputs of one op: that of the first operand, else the first value's own."""
    for value in values:
        if isinstance(value, Input):
            return value.dtype
    nested = operands_in(values)
    return nested[0].dtype if nested else as_array(values[0])[1]


def index_dtype(*values: int) -> DType:
    return dtypes.int32 if not values or -(2**31) <= min(values) <= max(values) < 2**31 else dtypes.int64


def operands_in(values: Iterable[TensorLike], depth: int = 0) -> list[Any]:
    """The operands among the values, also in nested lists."""
    if depth > MAX_DEPTH:
        raise ValueError("The value is nested too deeply, or contains itself")
    found = []
    for value in values:
        if isinstance(value, Input):
            found.append(value)
        elif isinstance(value, (list, tuple)) and not _PLAIN.issuperset(map(type, value)):
            found += operands_in(value, depth + 1)
    return found


def to_operand(
    target: Target, value: TensorLike, dtype: DType | None, name: str | None = None, as_handle: bool = False
) -> Any:
    """`value` as an Output or Tensor of `target`. `dtype` is for Python and NumPy values."""
    if isinstance(value, Input):
        if not value.is_plain:
            if value.target is target and _block() in (None, target):
                return value.as_input(as_handle)
            with scopes.setting(scopes.block, target):
                value = value.as_input(as_handle)
        return value if value.target is target else target.take(value)
    if target.is_eager:
        kind = type(value)
        if kind is int or (kind is float and value):  # not 0.0, which equals -0.0
            return _shared_constant(target, value, dtype).alias()
        if kind in _SEQUENCES and len(value) <= 8 and _INT.issuperset(map(type, value)):
            return _shared_constant(target, tuple(value), dtype).alias()
    if isinstance(value, (list, tuple)) and (inside := operands_in(value)):
        items = [to_operand(target, item, inside[0].dtype) for item in value]
        return apply_call(target, op_def("Pack").bind(items, (len(items),), {}), items, name)[0]
    if hasattr(type(value), "outputs"):
        raise TypeError(f"{value!r} is an operation, not a tensor: use one of its `outputs`")
    try:
        return target.constant(*as_array(value, dtype, keeps_text=True), name)
    except TypeError:
        if not Behaviour.is_v1:
            raise
    return target.constant(*as_array(forced(value, dtype), dtype), name)


@functools.lru_cache(maxsize=256, typed=True)
def _shared_constant(target: Target, value: TensorLike, dtype: DType | None) -> Any:
    """Factors, axes and shapes recur. Tapes tell tensors apart by identity, so callers share only the memory."""
    return target.constant(*as_array(value, dtype), None)


def gather(
    definition: OpDef, target: Target, inputs: Sequence[TensorLike], attrs: Attrs
) -> tuple[list[Any], tuple[int, ...]]:
    """The inputs as a flat list of operands, and each argument's length."""
    operands: list[Any] = []
    lengths = []
    settled: dict[str, DType] = {}
    for argument, given in zip(definition.inputs, inputs, strict=True):
        if argument.is_list and not isinstance(given, (list, tuple, np.ndarray)):
            raise TypeError(f"Input {argument.name!r} of {definition.name} takes a list, not {type(given).__name__}")
        lengths.append(len(given) if argument.is_list else -1)
        first = len(operands)
        for value in given if argument.is_list else (given,):
            if isinstance(value, Input) and value.is_plain and value.target is target:
                operands.append(value)
                continue
            dtype, attr = argument.dtype, argument.type_attr
            try:
                if attr and not isinstance(value, Input):
                    dtype = settled[attr] = settled.get(attr) or _shared_dtype(definition, attr, inputs)
                elif argument.type_list_attr and (listed := attrs.get(argument.type_list_attr)):
                    dtype = dtypes.as_dtype(listed[len(operands) - first])
                operands.append(to_operand(target, value, dtype, None, argument.takes_variable))
            except (TypeError, ValueError) as error:
                raise errors.reworded(error, f"Input {argument.name!r} of {definition.name}: {error}") from None
    return operands, tuple(lengths)


def _shared_dtype(definition: OpDef, attr: str, inputs: Sequence[TensorLike]) -> DType:
    """The dtype of all the inputs with this type attribute."""
    values = []
    for argument, given in zip(definition.inputs, inputs, strict=True):
        if argument.type_attr == attr:
            if isinstance(given, Input):
                return given.dtype
            values += list(given) if argument.is_list and isinstance(given, (list, tuple, np.ndarray)) else [given]
    operands = operands_in(values)
    return (
        operands[0].dtype
        if operands
        else common_dtype(values, definition.defaults.get(attr), definition.allowed_types.get(attr))
    )


def common_dtype(
    values: Sequence[TensorLike], default: DType | None = None, allowed: Sequence[DType] | None = None
) -> DType:
    """The dtype for values that must share one, where no operand says which."""
    for value in values:
        if has_dtype(first_leaf(value)):
            own = as_array(value)[1]
            if isinstance(value, (list, tuple)) and own is dtypes.int32:
                break  # as with Python's ints, the op may ask for more
            leading = own if value is values[0] else as_array(values[0])[1]
            is_wider = _breadth(leading) > _breadth(own) > (0, 0) and np.size(values[0]) > 0
            return leading if is_wider and leading in (allowed or [leading]) else own
    found = [dtype for array, dtype in map(as_array, values) if array.size]
    if len(values) == len(found) == 1 and found[0] is (default or dtypes.int32) and found[0] in (allowed or found):
        return found[0]  # as below, but sooner: most such values are axes and sizes
    natural = max(found, key=_breadth, default=dtypes.float32)
    candidates = [default] if default else []
    if not allowed or natural in allowed:
        candidates.append(natural)
    candidates += [dtype for dtype in (dtypes.int32, dtypes.int64, dtypes.float32) if dtype in (allowed or ())]
    for dtype in [*candidates, *(allowed or ())]:
        if found and not (dtype is natural or _widens(natural, dtype)):
            continue
        with contextlib.suppress(TypeError):
            for value in values:
                as_array(value, dtype)
            return dtype
    return natural


def _breadth(dtype: DType) -> tuple[int, int]:
    """Orders dtypes by the numbers that they hold."""
    kind = 3 if dtype.is_complex else 2 if dtype.is_floating else int(dtype.is_integer)
    return (kind, dtype.size) if kind else (0, 0)


def _widens(natural: DType, dtype: DType) -> bool:
    """Whether Python numbers of the first dtype may be read as the second."""
    if natural.is_integer:
        return dtype.is_integer or dtype.is_floating or dtype.is_complex
    if natural.is_floating:
        return dtype.is_floating or dtype.is_complex
    return natural.is_complex and dtype.is_complex
