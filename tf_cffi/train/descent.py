"""The optimizers that have a fused kernel for sparse gradients too."""

from __future__ import annotations

from ..autodiff.sparse import IndexedSlices
from ..core.dtypes import float32
from ..core.operands.operand import Operand
from ..variables import Variable
from .hyperparameters import Setting, in_dtype
from .optimizer import Numbers, Optimizer, Update, distinct_rows


def _form(gradient: Operand) -> tuple[str, tuple[Operand, ...]]:
    """How the name of the kernel for this gradient starts, and the inputs that stand for the gradient."""
    return ("SparseApply", distinct_rows(gradient)) if isinstance(gradient, IndexedSlices) else ("Apply", (gradient,))


class GradientDescentOptimizer(Optimizer):
    """`variable -= learning_rate * gradient`."""

    def __init__(self, learning_rate: Setting, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name, settings={"learning_rate": learning_rate})

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        rate = numbers["learning_rate"]
        if isinstance(gradient, IndexedSlices):
            return self._kernel("ScatterSub", variable, gradient.indices, gradient.values * rate)
        return self._kernel("ApplyGradientDescent", variable, rate, gradient)


class MomentumOptimizer(Optimizer):
    """Steps along the slot "momentum": a sum of the gradients in which old ones fade by the factor `momentum`."""

    def __init__(
        self,
        learning_rate: Setting,
        momentum: Setting,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        settings = {"learning_rate": learning_rate, "momentum": momentum}
        super().__init__(use_locking, name, settings=settings, slots={"momentum": 0})
        self._use_nesterov = bool(use_nesterov)

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        form, parts = _form(gradient)
        inputs = numbers["learning_rate"], *parts, numbers["momentum"]
        return self._fused(f"{form}Momentum", variable, *inputs, use_nesterov=self._use_nesterov)


class AdagradOptimizer(Optimizer):
    """Divides each gradient by the root of the slot "accumulator": the sum of all its squares so far."""

    def __init__(
        self,
        learning_rate: Setting,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if not initial_accumulator_value > 0:
            raise ValueError(f"initial_accumulator_value has to be positive, not {initial_accumulator_value}")
        slots = {"accumulator": float(initial_accumulator_value)}
        super().__init__(use_locking, name, settings={"learning_rate": learning_rate}, slots=slots)

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        form, parts = _form(gradient)
        return self._fused(f"{form}Adagrad", variable, numbers["learning_rate"], *parts)


class RMSPropOptimizer(Optimizer):
    """Divides each gradient by the root of a moving mean of its squares or, if `centered`, of its variance.

    The slots are "rms", "momentum" and, if `centered`, "mg".
    """

    def __init__(
        self,
        learning_rate: Setting,
        decay: Setting = 0.9,
        momentum: Setting = 0.0,
        epsilon: Setting = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        settings = {"learning_rate": learning_rate, "decay": decay, "momentum": momentum, "epsilon": epsilon}
        slots = {"rms": 1, "mg": 0, "momentum": 0} if centered else {"rms": 1, "momentum": 0}
        super().__init__(use_locking, name, settings=settings, slots=slots)

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        form, parts = _form(gradient)
        slots = self._slots[variable]
        handles = [slots[key].handle for key in ("mg", "rms", "momentum") if key in slots]
        kernel = f"{form}CenteredRMSProp" if "mg" in slots else f"{form}RMSProp"
        return self._kernel(kernel, variable, *handles, *numbers.values(), *parts)


class AdadeltaOptimizer(Optimizer):
    """Scales each gradient by the size of recent updates (slot "accum_update") over that of gradients ("accum")."""

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        rho: Setting = 0.95,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        settings = {"learning_rate": learning_rate, "rho": rho, "epsilon": epsilon}
        super().__init__(use_locking, name, settings=settings, slots={"accum": 0, "accum_update": 0})

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        form, parts = _form(gradient)
        return self._fused(f"{form}Adadelta", variable, *numbers.values(), *parts)


class FtrlOptimizer(Optimizer):
    """Follow the regularized leader, whose L1 term sets weights to exactly zero. The slots are "accum" and "linear"."""

    def __init__(
        self,
        learning_rate: Setting,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
    ) -> None:
        strengths = {
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }
        for key, value in {**strengths, "initial_accumulator_value": initial_accumulator_value}.items():
            if value < 0:
                raise ValueError(f"{key} cannot be negative, as {value} is")
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power cannot be positive, as {learning_rate_power} is")
        settings = {"learning_rate": learning_rate, **strengths, "learning_rate_power": learning_rate_power}
        slots = {"accum": float(initial_accumulator_value), "linear": 0}
        super().__init__(use_locking, name, settings=settings, slots=slots)
        self._beta = beta
        self._suffixes = {"accum": accum_name or name, "linear": linear_name or name}

    def _slot_suffix(self, slot_name: str) -> str:
        return self._suffixes[slot_name]

    def _update(self, variable: Variable, gradient: Operand, numbers: Numbers) -> Update:
        form, parts = _form(gradient)
        if self._beta:  # it is added to the root of "accum", which the kernel can do only as more of the L2 term
            l2, rate = (in_dtype(numbers[key], float32) for key in ("l2_regularization_strength", "learning_rate"))
            numbers = {**numbers, "l2_regularization_strength": in_dtype(l2 + self._beta / (2 * rate), variable.dtype)}
        return self._fused(f"{form}FtrlV2", variable, *parts, *numbers.values())
