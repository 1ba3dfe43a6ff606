"""The standard optimizers, with the attributes that TensorFlow 1 programs read, set and build on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....core.graph.defaults import control_dependencies
from ....core.operands.target import TensorLike
from ....train import adam, descent
from ....train.hyperparameters import current_value, in_dtype
from ....train.optimizer import Update
from ....variables import Variable
from .optimizer_hooks import Optimizer


def _attributes_for(*keys: str, rate: str = "learning_rate", suffix: str = "tensor") -> dict[str, tuple[str, str]]:
    stems = {"learning_rate": rate, **{key: key for key in keys}}
    return {key: (f"_{stem}", f"_{stem}_{suffix}") for key, stem in stems.items()}


class GradientDescentOptimizer(Optimizer, descent.GradientDescentOptimizer):
    _attributes = _attributes_for()


class MomentumOptimizer(Optimizer, descent.MomentumOptimizer):
    _attributes = _attributes_for("momentum")


class AdagradOptimizer(Optimizer, descent.AdagradOptimizer):
    _attributes = _attributes_for()


class RMSPropOptimizer(Optimizer, descent.RMSPropOptimizer):
    _attributes = _attributes_for("decay", "momentum", "epsilon")


class AdadeltaOptimizer(Optimizer, descent.AdadeltaOptimizer):
    _attributes = _attributes_for("rho", "epsilon", rate="lr", suffix="t")


class FtrlOptimizer(Optimizer, descent.FtrlOptimizer):
    _attributes = _attributes_for(
        "l1_regularization_strength",
        "l2_regularization_strength",
        "l2_shrinkage_regularization_strength",
        "learning_rate_power",
    )


class AdamOptimizer(Optimizer, adam.AdamOptimizer):
    _attributes = _attributes_for("beta1", "beta2", "epsilon", rate="lr", suffix="t")

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        first = min(var_list, key=lambda variable: variable.name)
        for key in ("beta1", "beta2"):
            self._create_non_slot_variable(current_value(getattr(self, f"_{key}"), key), f"{key}_power", first)
        super()._create_slots(var_list)

    def _get_beta_accumulators(self) -> tuple[Variable, Variable]:
        first, second = map(self._get_non_slot_variable, ("beta1_power", "beta2_power"))
        if first is None or second is None:
            raise RuntimeError("Adam has no powers of beta in this graph yet: call minimize first")
        return first, second

    def _prepared_settings(self) -> dict[str, TensorLike]:
        first, second = self._get_beta_accumulators()
        return {**super()._prepared_settings(), "beta1_power": first, "beta2_power": second}

    def _finish(self, update_ops: Iterable[Update], name_scope: str) -> Update:
        settings = self._prepared_settings()
        with control_dependencies(list(update_ops)):
            advanced = [
                power.assign(power * in_dtype(settings[key], power.dtype), read_value=False)
                for key, power in zip(("beta1", "beta2"), self._get_beta_accumulators(), strict=True)
            ]
        return super()._finish(advanced, name_scope)
