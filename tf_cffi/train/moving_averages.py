"""Moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

import numpy as np

from .. import ops
from ..api.variable_scopes import get_variable_scope, variable_scope
from ..api.variables import global_variables, group_ops, trainable_variables
from ..core import dtypes, shapes
from ..core.graph.body import outermost, outside_blocks
from ..core.graph.collections import GraphKeys
from ..core.graph.defaults import get_collection
from ..core.graph.operation import Operation
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER
from ..dispatch import convert, target_of
from ..variables import Variable
from .hyperparameters import in_dtype
from .slots import new_slot


class ExponentialMovingAverage:
    """Keeps a shadow variable for each value, which every update moves by `1 - decay` of the way to that value.

    With `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`. A variable's shadow starts as a
    copy of it. A tensor's starts at zero, and `zero_debias` corrects for that.
    """

    def __init__(
        self,
        decay: TensorLike,
        num_updates: TensorLike | None = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates, self._zero_debias, self.name = decay, num_updates, zero_debias, name
        self._shadows: dict[Operand, Variable] = {}
        self._debiasing: dict[Operand, tuple[Variable, Variable]] = {}  # the biased average, and its count of updates

    def apply(self, var_list: Iterable[Operand] | None = None) -> Operation | None:
        """Updates the averages of these values, by default the trainable variables. In a graph, run the result."""
        values = list(dict.fromkeys(trainable_variables() if var_list is None else var_list))
        for value in values:
            if not isinstance(value, Operand) or not value.dtype.is_floating:
                raise TypeError(f"A moving average needs a floating-point variable or tensor, not {value!r}")
            if not isinstance(value, Variable) and outermost(value.target) is EAGER:
                raise TypeError(f"Outside a graph, only variables have moving averages, not {value!r}")
        for value in values:
            if value not in self._shadows:
                self._add_shadow(value)
        target = target_of(values)
        with target.as_default(), target.name_scope(self.name) as scope, scopes.setting(scopes.recorders, ()):
            rate = self._rate()
            rates = {dtype: in_dtype(rate, dtype) for dtype in dict.fromkeys(value.dtype for value in values)}
            updates = [self._update(value, rates[value.dtype]) for value in values]
            return None if target is EAGER else group_ops(target, updates, scope)

    def _add_shadow(self, value: Operand) -> None:
        if isinstance(value, Variable):
            self._shadows[value] = new_slot(value, self.name, None)
            if value.target is not EAGER:
                value.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, value)
            return
        shape = value.static_shape
        with outside_blocks(outermost(value.target)):
            with variable_scope(None, f"{value.op.name}/{self.name}", auxiliary_name_scope=False) as scope:
                zeros = np.zeros(shape, value.dtype.numpy) if shapes.is_known(shape) else ops.zeros_like(value)
            shadow = self._shadows[value] = Variable(zeros, False, validate_shape=False, name=scope.name, shape=shape)
            if self._zero_debias:
                stem = get_variable_scope().full_name(shadow.op.name)
                biased = Variable(zeros, False, validate_shape=False, name=f"{stem}/biased", shape=shape)
                self._debiasing[value] = biased, Variable(0, False, name=f"{stem}/local_step", dtype=value.dtype)

    def _rate(self) -> Operand:
        decay = convert(self._decay, None if isinstance(self._decay, Operand | np.generic) else dtypes.float32)
        if self._num_updates is not None:
            count = in_dtype(self._num_updates, decay.dtype)
            decay = ops.minimum(decay, (1 + count) / (10 + count))
        return 1 - decay

    def _update(self, value: Operand, rate: Operand) -> Operation:
        shadow = self._shadows[value]
        if value not in self._debiasing:
            return cast(Operation, shadow.assign_sub((shadow - value) * rate, read_value=False))
        biased, count = self._debiasing[value]
        debiased = biased.assign_sub((biased - value) * rate) / (1 - (1 - rate) ** count.assign_add(1))
        return cast(Operation, shadow.assign(debiased, read_value=False))

    def average(self, var: Operand) -> Variable | None:
        """The shadow variable, or None if `apply` has not been given this value."""
        return self._shadows.get(var)

    def average_name(self, var: Operand) -> str:
        """The name that the shadow variable has, or would get. An evaluation can restore from it without `apply`."""
        if var in self._shadows:
            return self._shadows[var].checkpoint_name
        return f"{var.checkpoint_name if isinstance(var, Variable) else var.op.name}/{self.name}"

    def variables_to_restore(self, moving_avg_variables: Iterable[Variable] | None = None) -> dict[str, Variable]:
        """For a Saver that restores these variables from their averages, and the graph's others from themselves.

        By default they are the trainable variables, and all that have a moving average.
        """
        if moving_avg_variables is None:
            moving_avg_variables = [*trainable_variables(), *get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES)]
        averaged = dict.fromkeys(moving_avg_variables)
        others = {variable.checkpoint_name: variable for variable in global_variables() if variable not in averaged}
        return others | {self.average_name(variable): variable for variable in averaged}
