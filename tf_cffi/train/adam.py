"""Adam, with and without weight decay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import ops
from ..autodiff.sparse import IndexedSlices
from ..core import dtypes
from ..core.graph.defaults import control_dependencies
from ..core.operands.operand import Operand
from ..core.operands.target import Target, TensorLike
from ..dispatch import convert
from ..variables import Variable
from .hyperparameters import Setting, current_value, in_dtype
from .optimizer import Numbers, Optimizer, Update, distinct_rows

_KERNEL_INPUTS = ("beta1_power", "beta2_power", "learning_rate", "beta1", "beta2", "epsilon")


class AdamOptimizer(Optimizer):
    """Steps by a moving mean of the gradients (slot "m") over the root of a moving mean of their squares ("v").

    Rows that a sparse gradient leaves out go on moving, so a step costs by the size of the table. With `lazy`, they and
    their slots stay as they are, and a step costs by the rows that it sees.
    """

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
        use_own_namescope_for_non_slot_vars: bool = False,
        *,
        lazy: bool = False,
    ) -> None:
        settings = {"learning_rate": learning_rate, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(
            use_locking, name, use_own_namescope_for_non_slot_vars, settings=settings, slots={"m": 0, "v": 0}
        )
        self._lazy = lazy
        # For each graph, beta1 and beta2 to the power of the step's number.
        self._powers: dict[Target, dict[str, Variable]] = {}

    def _state(self) -> list[Variable]:
        return [*super()._state(), *[power for powers in self._powers.values() for power in powers.values()]]

    def _create_state(self, variables: Sequence[Variable]) -> None:
        if variables[0].target not in self._powers:
            betas = {key: current_value(self._settings[key], key) for key in ("beta1", "beta2")}
            first = min(variables, key=lambda variable: variable.checkpoint_name)
            powers = {key: self._new_scalar(beta, f"{key}_power", first) for key, beta in betas.items()}
            self._powers[variables[0].target] = powers
        super()._create_state(variables)

    def _current_settings(self, variable: Variable) -> dict[str, TensorLike]:
        powers = {f"{key}_power": power.read_value() for key, power in self._powers[variable.target].items()}
        return {**super()._current_settings(variable), **powers}

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        if self._lazy and isinstance(gradient, IndexedSlices):
            return self._update_rows(variable, *distinct_rows(gradient), numbers)
        # A sparse gradient changes every row too, and the fused kernel is the quickest way through them.
        return self._update_whole(variable, convert(gradient), numbers)

    def _update_whole(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        return self._fused("ApplyAdam", variable, *[numbers[key] for key in _KERNEL_INPUTS], gradient)

    def _update_rows(self, variable: Variable, values: Operand, indices: Operand, numbers: Numbers) -> Update:
        means, stores = [], []
        for slot, sample, beta in (("m", values, "beta1"), ("v", ops.square(values), "beta2")):
            state = self._slots[variable][slot]
            old = state.sparse_read(indices)
            means.append(old + (sample - old) * (1 - numbers[beta]))
            stores.append(self._kernel("ScatterUpdate", state, indices, means[-1]))
        rate = numbers["learning_rate"] * ops.sqrt(1 - numbers["beta2_power"]) / (1 - numbers["beta1_power"])
        change = rate * means[0] / (ops.sqrt(means[1]) + numbers["epsilon"])
        with control_dependencies(stores):
            return self._kernel("ScatterSub", variable, indices, change)

    def _end_step(self, variable: Variable, updates: list[Update], settings: Mapping[str, TensorLike]) -> list[Update]:
        powers = self._powers[variable.target]
        following = {key: settings[f"{key}_power"] * in_dtype(settings[key], powers[key].dtype) for key in powers}
        with control_dependencies(updates):
            return [power.assign(following[key], read_value=False) for key, power in powers.items()]


class AdamWOptimizer(AdamOptimizer):
    """Adam that first shrinks each variable by `learning_rate * weight_decay` of itself, apart from the gradient."""

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        weight_decay: Setting = 0.004,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
        *,
        lazy: bool = False,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name, lazy=lazy)
        self._settings["weight_decay"] = weight_decay

    def _current_settings(self, variable: Variable) -> dict[str, TensorLike]:
        settings = super()._current_settings(variable)
        rate, decay = (in_dtype(settings[key], dtypes.float64) for key in ("learning_rate", "weight_decay"))
        return {**settings, "shrinkage": rate * decay}

    def _update_whole(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        with control_dependencies([self._kernel("ApplyGradientDescent", variable, numbers["shrinkage"], variable)]):
            return super()._update_whole(variable, gradient, numbers)

    def _update_rows(self, variable: Variable, values: Operand, indices: Operand, numbers: Numbers) -> Update:
        shrunk = self._kernel("ScatterSub", variable, indices, variable.sparse_read(indices) * numbers["shrinkage"])
        with control_dependencies([shrunk]):
            return super()._update_rows(variable, values, indices, numbers)
