"""The single update of a moving average, from `tensorflow.python.training.moving_averages`."""

from __future__ import annotations

from ....api.initializers import zeros_initializer
from ....api.variable_scopes import get_variable, get_variable_scope, variable_scope, variables_by_name
from ....core.graph.defaults import name_scope
from ....core.operands.operand import Operand
from ....core.operands.target import TensorLike
from ....dispatch import convert
from ....train.hyperparameters import in_dtype
from ....train.moving_averages import ExponentialMovingAverage as ExponentialMovingAverage
from ....variables import Variable


def assign_moving_average(
    variable: Variable, value: TensorLike, decay: TensorLike, zero_debias: bool = True, name: str | None = None
) -> Operand:
    """Moves `variable` by `1 - decay` of the way to `value`. `zero_debias` is for a variable that starts at zero."""
    with name_scope(name or "AssignMovingAvg") as scope:
        rate = in_dtype(1.0 - decay, variable.dtype)
        value = convert(value, variable.dtype)
        if not zero_debias:
            return convert(variable.assign_sub((variable - value) * rate, name=scope))
        with variable_scope(variable.op.name):
            biased, count = (
                _new_zeros("biased", variable.static_shape, variable),
                _new_zeros("local_step", (), variable),
            )
        debiased = biased.assign_sub((biased - value) * rate) / (1 - (1 - rate) ** count.assign_add(1))
        return convert(variable.assign(debiased, name=scope))


def _new_zeros(stem: str, shape: tuple[int | None, ...] | None, like: Variable) -> Variable:
    """Each update of a variable has its own state, unless the scope reuses."""
    scope, name, number = get_variable_scope(), stem, 0
    while not scope.reuse and scope.full_name(name) in variables_by_name():
        name = f"{stem}_{(number := number + 1)}"
    return get_variable(name, shape, like.dtype, zeros_initializer(), trainable=False)
