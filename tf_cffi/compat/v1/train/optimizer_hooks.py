"""The `Optimizer` whose step goes through the methods that TensorFlow 1's subclasses override."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

from ....api.variables import group_ops
from ....autodiff.sparse import IndexedSlices, value_shape
from ....core.dtypes import DType, DTypeLike
from ....core.graph.body import outermost
from ....core.operands.operand import Operand
from ....core.operands.target import Target, TensorLike
from ....core.shapes import ShapeLike
from ....core.tensor import EAGER
from ....dispatch import convert, target_of
from ....train import optimizer
from ....train.hyperparameters import Setting, current_value, in_dtype
from ....train.optimizer import Numbers, Update, distinct_rows
from ....train.slots import SlotStart, new_slot
from ....variables import Variable


class Optimizer(optimizer.Optimizer):
    """A step calls `_create_slots`, `_prepare`, one of the `_apply` methods for each variable, and `_finish`.

    Where a subclass has both `_apply_dense` and `_resource_apply_dense`, the first is used, as it is for TensorFlow 1's
    default kind of variable. The same goes for sparse gradients.
    """

    # For each setting, the attribute that holds it as given, and the one in which `_prepare` leaves its tensor.
    _attributes: ClassVar[Mapping[str, tuple[str, str]]] = {}

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[arg-type]
        self._scalars: dict[tuple[Target, str], Variable] = {}
        self._step_numbers: dict[tuple[Target, DType], Numbers] = {}
        for key, (given, prepared) in self._attributes.items():
            vars(self).update({given: self._settings[key], prepared: None})

    # What a subclass may override. As they stand, they follow the rule of the main package's optimizer.

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for variable in var_list:
            for key, start in self._slot_starts.items():
                self._slot(variable, key, self._slot_suffix(key), start)

    def _prepare(self) -> None:
        self._step_numbers = {}
        for key, (given, prepared) in self._attributes.items():
            setattr(self, prepared, convert(current_value(getattr(self, given), key), name=key))

    def _apply_dense(self, grad: Operand, var: Variable) -> Update:
        return self._apply_own_rule(grad, var)

    def _resource_apply_dense(self, grad: Operand, handle: Variable) -> Update:
        return self._apply_own_rule(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        return self._apply_own_rule(grad, var)

    def _resource_apply_sparse(self, grad: Operand, handle: Variable, indices: Operand) -> Update:
        return self._apply_own_rule(IndexedSlices(grad, indices, value_shape(handle.handle)), handle)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        return self._apply_sparse(IndexedSlices(*distinct_rows(grad), grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Operand, handle: Variable, indices: Operand) -> Update:
        values, rows = distinct_rows(IndexedSlices(grad, indices))
        return self._resource_apply_sparse(values, handle, rows)

    def _finish(self, update_ops: Iterable[Update], name_scope: str) -> Update:
        target = target_of(())
        return None if target is EAGER else group_ops(target, [op for op in update_ops if op is not None], name_scope)

    # What a subclass may call.

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, op_name, 0)

    def _get_or_make_slot(self, var: Variable, val: TensorLike, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, op_name, lambda: val)

    def _get_or_make_slot_with_initializer(
        self,
        var: Variable,
        initializer: Callable[..., TensorLike],
        shape: ShapeLike,
        dtype: DTypeLike,
        slot_name: str,
        op_name: str,
    ) -> Variable:
        return self._slot(var, slot_name, op_name, lambda: initializer(shape, dtype=dtype))

    def _create_non_slot_variable(self, initial_value: TensorLike, name: str, colocate_with: Variable) -> Variable:
        key = colocate_with.target, name
        if key not in self._scalars:
            self._scalars[key] = self._new_scalar(initial_value, name, colocate_with)
        return self._scalars[key]

    def _get_non_slot_variable(self, name: str, graph: Target | None = None) -> Variable | None:
        return self._scalars.get((outermost(graph or target_of(())), name))

    def _non_slot_variables(self) -> list[Variable]:
        return list(self._scalars.values())

    def _call_if_callable(self, param: Setting) -> TensorLike:
        return param() if callable(param) else param

    # How the main package's step reaches those.

    def _slot(self, variable: Variable, slot_name: str, suffix: str, start: SlotStart) -> Variable:
        slots = self._slots.setdefault(variable, {})
        if slot_name not in slots:
            slots[slot_name] = new_slot(variable, suffix, start)
        return slots[slot_name]

    def _state(self) -> list[Variable]:
        return list(dict.fromkeys([*super()._state(), *self._scalars.values()]))

    def _create_state(self, variables: Sequence[Variable]) -> None:
        self._create_slots(list(variables))

    def _current_settings(self, variable: Variable) -> dict[str, TensorLike]:
        self._step_numbers = {}
        self._prepare()
        return {}

    def _prepared_settings(self) -> dict[str, TensorLike]:
        return {key: getattr(self, prepared) for key, (_, prepared) in self._attributes.items()}

    def _apply_own_rule(self, gradient: Operand, variable: Variable) -> Update:
        if not self._attributes:
            kind = "sparse" if isinstance(gradient, IndexedSlices) else "dense"
            raise NotImplementedError(f"{type(self).__name__} has no _apply_{kind}, which {variable!r} needs")
        key = target_of(()), variable.dtype
        if key not in self._step_numbers:
            settings = self._prepared_settings()
            self._step_numbers[key] = {name: in_dtype(value, variable.dtype) for name, value in settings.items()}
        return super()._update(variable, gradient, self._step_numbers[key])

    def _overrides(self, *names: str) -> bool:
        return any(getattr(type(self), name) is not getattr(Optimizer, name) for name in names)

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        is_sparse = isinstance(gradient, IndexedSlices)
        plain = ("_apply_sparse", "_apply_sparse_duplicate_indices") if is_sparse else ("_apply_dense",)
        has_resource_form = variable.is_resource and self._overrides(*[f"_resource{name}" for name in plain])
        if self._overrides(*plain):
            with contextlib.suppress(*[NotImplementedError] * has_resource_form):
                if isinstance(gradient, IndexedSlices):
                    return self._apply_sparse_duplicate_indices(gradient, variable)
                return self._apply_dense(gradient, variable)
        if not has_resource_form:
            return self._apply_own_rule(gradient, variable)
        if isinstance(gradient, IndexedSlices):
            return self._resource_apply_sparse_duplicate_indices(gradient.values, variable, gradient.indices)
        return self._resource_apply_dense(gradient, variable)

    def _end_step(self, variable: Variable, updates: list[Update], settings: Mapping[str, TensorLike]) -> list[Update]:
        return [self._finish(updates, "update")]
