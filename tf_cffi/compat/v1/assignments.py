"""TensorFlow 1's functions that change a variable. The result of each can be changed again, as the variable."""

from __future__ import annotations

from typing import Protocol

from ... import ops
from ...api import variables
from ...core import dtypes
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import apply, beside, convert


def assign(
    ref: Operand,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Operand:
    """With `validate_shape=False` the variable takes the value's shape, although its static shape stays."""
    if validate_shape is None or validate_shape:
        return variables.assign(ref, value, None, use_locking, name)
    with variables.updating(ref) as variable:
        value = convert(value, variable.dtype, near=[variable])
        if not variable.is_resource:
            return ops.assign(variable.handle, value, validate_shape=False, name=name)
        if variable.static_shape in (None, value.static_shape):
            return variable.assign(value, name=name)
        of_any_shape = apply("PlaceholderWithDefault", (value,), {"shape": None})
        with variable.on_its_device():
            update = apply("AssignVariableOp", (variable.handle, of_any_shape), {})
        with variable.target.control_dependencies([update]):
            return ops.identity(value, name=name or "Assign")


class _Scatter(Protocol):
    def __call__(
        self, ref: Operand, indices: TensorLike, updates: TensorLike, use_locking: bool = ..., name: str | None = ...
    ) -> Operand: ...


def _scatter(kind: str, locks: bool = False) -> _Scatter:
    def scatter(
        ref: Operand, indices: TensorLike, updates: TensorLike, use_locking: bool = locks, name: str | None = None
    ) -> Operand:
        """Changes the parts of the variable at `indices`, and gives the new value of the whole."""
        with variables.updating(ref) as variable:
            return variable.scatter(kind, indices, updates, use_locking, name)

    return scatter


scatter_update, scatter_add, scatter_sub = _scatter("Update", locks=True), _scatter("Add"), _scatter("Sub")
scatter_mul, scatter_div, scatter_min, scatter_max = map(_scatter, ("Mul", "Div", "Min", "Max"))
scatter_nd_update, scatter_nd_add, scatter_nd_sub = _scatter("NdUpdate", locks=True), *map(_scatter, ("NdAdd", "NdSub"))


def batch_scatter_update(
    ref: Operand, indices: TensorLike, updates: TensorLike, use_locking: bool = True, name: str | None = None
) -> Operand:
    """As `scatter_update`, but the leading axes of the indices are those of the variable."""
    with variables.updating(ref) as variable, beside(variable):
        indices = ops.cast(indices, dtypes.int64)
        places = ops.where(ops.equal(indices, indices))
        full = ops.concat_v2([places[:, :-1], ops.reshape(indices, [-1, 1])], 1)
        values = ops.gather_nd(convert(updates, variable.dtype), places)
        return variable.scatter("NdUpdate", full, values, use_locking, name)


def count_up_to(ref: Operand, limit: int, name: str | None = None) -> Operand:
    with variables.updating(ref) as variable:
        return variable.count_up_to(limit, name)
