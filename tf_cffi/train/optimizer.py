"""What all optimizers share: finding gradients, keeping slots, and putting the parts of a step in order."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import ops
from ..api.variable_scopes import variable_scope
from ..api.variables import group_ops, trainable_variables
from ..autodiff.sparse import IndexedSlices, value_shape
from ..autodiff.symbolic import gradients
from ..autodiff.tape import GradientTape
from ..core import nest, shapes, signals
from ..core.dtypes import DType
from ..core.graph.body import Body, outermost
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import control_dependencies, name_scope
from ..core.graph.operation import Operation, Output
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..core.tensor import EAGER
from ..dispatch import apply, beside, convert, target_of
from ..variables import Variable, variable_of
from .clipping import stored_values
from .hyperparameters import Setting, current_value, in_dtype
from .slots import new_slot, next_to

Loss = Operand | Callable[[], Operand]
VariableList = Iterable[Variable] | Mapping[str, Variable] | None
# The values of an optimizer's settings for one step, in one dtype.
Numbers = Mapping[str, Operand]
# What to wait for after a variable's update. An eager one is done already.
Update = Operation | Operand | None
_NO_BLOCK = contextlib.nullcontext()
_OFFICIAL_HOOKS = (
    "_create_slots",
    "_prepare",
    "_finish",
    "_apply_dense",
    "_apply_sparse",
    "_resource_apply_dense",
    "_resource_apply_sparse",
    "_resource_apply_sparse_duplicate_indices",
)


class Optimizer:
    """Turns gradients into updates of variables. Each setting may be a number, a tensor, a variable or a function.

    An optimizer of your own overrides `apply_gradients`.
    """

    # Whichever is asked for, no variable changes until all gradients are computed.
    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)
    _own_scope = ""

    def __init__(
        self,
        use_locking: bool,
        name: str,
        use_own_namescope_for_non_slot_vars: bool = False,
        *,
        settings: Mapping[str, Setting] | None = None,
        slots: Mapping[str, float] | None = None,
    ) -> None:
        """`slots` gives the starting value of each slot. Their order decides their names in a checkpoint."""
        if not name:
            raise ValueError("An optimizer needs a name")
        self._use_locking, self._name, self._settings = bool(use_locking), name, dict(settings or {})
        self._slot_starts = slots or {}
        self._slots: dict[Variable, dict[str, Variable]] = {}
        # The order in which the eager variables were made. Their copies have another, so it is kept here.
        self._ranks: dict[Variable, int] = {}
        if use_own_namescope_for_non_slot_vars:
            self._own_scope = name
            if outermost(target_of(())) is not EAGER:
                with variable_scope(None, name) as scope:
                    self._own_scope = scope.name

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of a variable does not know that it is a slot."""
        vars(self).update({"_ranks": {}, **state})
        for variable, slots in state.get("_slots", {}).items():
            if variable.target is EAGER:
                self._ranks.setdefault(variable, variable.creation_order)
                for key, slot in slots.items():
                    slot.slot_of = weakref.ref(variable), self._slot_suffix(key)

    def minimize(
        self,
        loss: Loss,
        global_step: Variable | None = None,
        var_list: VariableList = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: TensorLike | None = None,
    ) -> Operation | None:
        """An operation that takes one step to lower `loss`: `compute_gradients`, then `apply_gradients`."""
        found = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        _require_a_gradient(pairs := list(found))
        with signals.Held():  # a subclass's step is whole too
            return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Loss,
        var_list: VariableList = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: TensorLike | None = None,
    ) -> list[tuple[Operand | None, Variable]]:
        """A `(gradient, variable)` pair for each of `var_list`, by default the trainable variables.

        The gradient is None if the loss does not depend on the variable. With eager variables, `loss` is a function,
        and the default is the trainable variables that it uses.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"gate_gradients is GATE_NONE, GATE_OP or GATE_GRAPH, not {gate_gradients!r:.200}")
        variables = None if var_list is None else _variables(var_list)
        with GradientTape(watch_accessed_variables=variables is None) as tape:
            if callable(loss):
                tape.watch(variables or [])
            value = loss() if callable(loss) else loss
            if not (isinstance(value, Operand) and value.dtype.is_floating):
                raise TypeError(f"The loss has to be a floating-point tensor, not {value!r:.200}")
            value = convert(value)
        if value.target is EAGER:
            if not callable(loss):
                raise TypeError("A loss that is computed at once has to be given as a function without arguments")
            variables = variables or _variables(tape.watched_variables())
            return list(zip(tape.gradient(value, variables, grad_loss), variables, strict=True))
        with beside(value):
            variables = variables or _variables(_captured_eager_variables(value.target) or trainable_variables())
            found = gradients(value, variables, None if grad_loss is None else [grad_loss])
            # Gradients need not depend on the loss. This makes one fetched along with a step the loss before the step.
            first = next((index for index, gradient in enumerate(found) if gradient is not None), None)
            if first is not None:
                with control_dependencies([value]):
                    found[first] = found[first].with_values(ops.identity)
        return list(zip(found, variables, strict=True))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[TensorLike | None, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
        skip_gradients_aggregation: bool = False,
    ) -> Operation | None:
        """An operation that updates each variable that has a gradient, and then adds 1 to `global_step`.

        A variable with several gradients is updated by each in turn. Eager variables are updated at once, and the
        result is None.
        """
        pairs = _with_gradients(grads_and_vars)
        if not (global_step is None or isinstance(global_step, Variable)):
            raise TypeError(f"global_step has to be a Variable, not {global_step!r:.200}")
        first = next(iter(pairs))
        for other in [*pairs] if global_step is None else [*pairs, global_step]:
            if (other.target is EAGER) != (first.target is EAGER):
                raise ValueError(f"One step cannot update {first!r} and {other!r}: only one of them is eager")
        # An update goes where its variable is, whatever device is asked for.
        with signals.Held(), beside(*pairs), first.on_its_device():
            self._create_state(list(pairs))
            with name_scope(name or self._name) as scope:
                updates = self._update_all(pairs)
                if global_step is None:
                    step = _after(updates, scope)
                else:
                    with control_dependencies(updates):
                        step = global_step.assign_add(1, name=scope, read_value=False)
        if isinstance(step, Operation) and not isinstance(step.graph, Body):
            step.graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def build(self, var_list: Iterable[Variable] | Mapping[str, Variable]) -> None:
        """Makes the state for these variables ahead of the first step, so that a checkpoint can be restored into it."""
        variables = _variables(var_list)
        with signals.Held(), beside(*variables):
            self._create_state(variables)

    def get_name(self) -> str:
        return self._name

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        """The state of this name that is kept for a variable, or None."""
        return self._slots.get(var, {}).get(name)

    def get_slot_names(self) -> list[str]:
        return sorted({name for slots in self._slots.values() for name in slots})

    def variables(self) -> list[Variable]:
        """The variables that hold this optimizer's state, by name. If it serves several graphs, the default graph's."""
        state, here = self._state(), target_of(())
        return sorted([v for v in state if v.target is here] or state, key=lambda variable: variable.checkpoint_name)

    def _state(self) -> list[Variable]:
        """Slots of equal names are told apart by this order, so it must not depend on which variable was used first."""
        owners = sorted(self._slots, key=lambda variable: self._ranks.get(variable, 0))
        return [slot for owner in owners for slot in self._slots[owner].values()]

    def _new_scalar(self, value: TensorLike, name: str, near: Variable) -> Variable:
        """State that is not kept for each variable."""
        with next_to(near), name_scope(None) if self._own_scope else _NO_BLOCK:
            return Variable(value, trainable=False, name=f"{self._own_scope}/{name}".removeprefix("/"))

    def _create_state(self, variables: Sequence[Variable]) -> None:
        for variable in variables:
            if variable not in self._slots:
                self._refuse_unused_hooks()
                self._slots[variable] = {
                    key: new_slot(variable, self._slot_suffix(key), start) for key, start in self._slot_starts.items()
                }
                if variable.target is EAGER:
                    self._ranks[variable] = variable.creation_order

    def _slot_suffix(self, slot_name: str) -> str:
        return self._name

    def _refuse_unused_hooks(self) -> None:
        """Subclasses written for the official package override these, and would silently get their parent's rule."""
        if hooks := [name for name in _OFFICIAL_HOOKS if hasattr(type(self), name)]:
            raise NotImplementedError(
                f"{type(self).__name__}.{hooks[0]} would not be called: override apply_gradients, "
                "or subclass the optimizer in tf_cffi.compat.v1.train"
            )

    def _current_settings(self, variable: Variable) -> dict[str, TensorLike]:
        return {key: current_value(setting, key) for key, setting in self._settings.items()}

    def _update_all(self, pairs: Mapping[Variable, list[Operand]]) -> list[Update]:
        first = next(iter(pairs))
        settings = self._current_settings(first)
        numbers: dict[DType, Numbers] = {
            dtype: {key: in_dtype(value, dtype) for key, value in settings.items()}
            for dtype in dict.fromkeys(variable.dtype for variable in pairs)
        }
        # Until the last gradient is done, it may still read any variable, or a buffer that an update writes in place.
        gate = _after((stored_values(grad) for grads in pairs.values() for grad in grads), "gradients_done")
        with control_dependencies([gate]):
            updates = [
                self._update_by_each(variable, grads, numbers[variable.dtype]) for variable, grads in pairs.items()
            ]
        return self._end_step(first, updates, settings)

    def _update_by_each(self, variable: Variable, gradients: list[Operand], numbers: Numbers) -> Update:
        update = None
        for gradient in gradients:
            with _NO_BLOCK if update is None else control_dependencies([update]):
                update = self._update(variable, gradient, numbers)
        if variable.constraint is None:
            return update
        with control_dependencies([update]):
            return variable.assign(variable.constraint(variable.read_value()), read_value=False)

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        """Applies one gradient, and gives the last op of that."""
        raise NotImplementedError(f"{type(self).__name__} has to override apply_gradients")

    def _end_step(self, variable: Variable, updates: list[Update], settings: Mapping[str, TensorLike]) -> list[Update]:
        """The ops that end a step. `variable` is any of those updated."""
        return updates

    def _fused(self, kernel: str, variable: Variable, *inputs: TensorLike, **attrs: object) -> Update:
        """Applies the form of a kernel that suits the variable. Its first inputs are the variable and its slots."""
        handles = [self._slots[variable][key].handle for key in self._slot_starts]
        return self._kernel(kernel, variable, *handles, *inputs, **attrs)

    def _kernel(self, kernel: str, variable: Variable, *inputs: TensorLike, **attrs: object) -> Update:
        op_type = f"Resource{kernel}" if variable.is_resource else kernel
        if not op_type.startswith("ResourceScatter"):  # these have no such attribute
            attrs["use_locking"] = self._use_locking
        return apply(op_type, (variable.handle, *inputs), attrs)


def distinct_rows(gradient: IndexedSlices) -> tuple[Operand, Operand]:
    """The values and indices, with the values of a repeated index added up."""
    indices, positions = ops.unique(gradient.indices)
    return ops.unsorted_segment_sum(gradient.values, positions, ops.size(indices)), indices


def _after(earlier: Iterable[Update], name: str) -> Operation | None:
    """An operation that waits for these. Ops that run at once need none."""
    target = target_of(())
    return None if target is EAGER else group_ops(target, [item for item in earlier if item is not None], name)


def _captured_eager_variables(graph: Target) -> list[Variable]:
    """The trainable ones that the bodies being traced have used so far."""
    if not isinstance(graph, Body):
        return []
    found = [variable_of(value) for value in graph.captures if value.target is EAGER]
    return [v for v in found if v is not None and v.trainable] + _captured_eager_variables(graph.outer)


def _variables(var_list: Iterable[Variable] | Mapping[str, Variable]) -> list[Variable]:
    items = var_list if isinstance(var_list, Mapping | Operand) else list(var_list)
    variables = list(dict.fromkeys(map(_variable, nest.flatten(items))))
    if not variables:
        raise ValueError("There are no variables to optimize")
    return variables


def _variable(item: object) -> Variable:
    if not isinstance(item, Variable | Output):
        raise TypeError(f"An optimizer updates variables, not {item!r:.200}")
    return item if isinstance(item, Variable) else Variable.from_handle(item)


def _require_a_gradient(pairs: Sequence[tuple[TensorLike | None, Variable]]) -> None:
    if all(gradient is None for gradient, _ in pairs):
        names = [variable.checkpoint_name for _, variable in pairs]
        raise ValueError(f"No gradients provided for any variable of {names}: the loss has to depend on one of them")


def _with_gradients(grads_and_vars: Iterable[tuple[TensorLike | None, Variable]]) -> dict[Variable, list[Operand]]:
    """The gradients of each variable that has any, checked against it."""
    given = [(gradient, _variable(item)) for gradient, item in grads_and_vars]
    if places := [gradient.target for gradient, _ in given if isinstance(gradient, Operand)]:
        place = outermost(scopes.body.get() or places[0])
        given = [(gradient, variable.counterpart(place, create=False)) for gradient, variable in given]
    _require_a_gradient(given)
    pairs: dict[Variable, list[Operand]] = {}
    for gradient, variable in given:
        if gradient is None:
            continue
        if not (variable.dtype.is_floating or variable.dtype.is_complex):
            raise TypeError(f"{variable!r} cannot be optimized: it is not of a floating-point type")
        if isinstance(gradient, IndexedSlices):
            if variable.constraint is not None:
                raise RuntimeError(f"{variable!r} has a constraint, so it cannot take a sparse gradient")
            if gradient.dense_shape is None:
                gradient = IndexedSlices(gradient.values, gradient.indices, value_shape(variable.handle))
        else:
            gradient = convert(gradient, None if isinstance(gradient, Operand) else variable.dtype, near=[variable])
        if gradient.dtype is not variable.dtype:
            raise TypeError(f"{variable!r} cannot take a {gradient.dtype.name} gradient")
        if not shapes.compatible(gradient.static_shape, variable.static_shape):
            raise ValueError(f"{variable!r} cannot take a gradient of shape {gradient.static_shape}")
        pairs.setdefault(variable, []).append(gradient)
    return pairs
