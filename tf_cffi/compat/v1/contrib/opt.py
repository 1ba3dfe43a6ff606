"""Minimizing a loss with SciPy, as physics-informed networks do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .... import (
    Operand,
    Session,
    Variable,
    concat,
    convert_to_tensor,
    gradients,
    group,
    placeholder,
    reshape,
    trainable_variables,
    zeros_like,
)
from ....core.arrays import Array
from ....core.session.session import session_or_default
from ....namespaces import missing

__all__ = ["ScipyOptimizerInterface"]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.compat.v1.contrib.opt")


class ScipyOptimizerInterface:
    """Gives the variables to `scipy.optimize.minimize` as one vector. Other keywords go to that function too.

    `equalities` must become zero and `inequalities` at least zero. `var_to_bounds` has a (low, high) pair by variable.
    """

    def __init__(
        self,
        loss: Operand,
        var_list: Iterable[Variable] | None = None,
        equalities: Sequence[Operand] | None = None,
        inequalities: Sequence[Operand] | None = None,
        var_to_bounds: Mapping[Variable, tuple[Any, Any]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self._variables = list(trainable_variables() if var_list is None else var_list)
        self._loss = self._with_gradient(loss)
        self._constraints = [("eq", self._with_gradient(x)) for x in equalities or ()]
        self._constraints += [("ineq", self._with_gradient(x)) for x in inequalities or ()]
        self._bounds, self.optimizer_kwargs = var_to_bounds, optimizer_kwargs
        self._fed = [placeholder(variable.dtype, variable.static_shape) for variable in self._variables]
        self._assign = group([variable.assign(fed) for variable, fed in zip(self._variables, self._fed, strict=True)])

    def _with_gradient(self, value: Operand) -> tuple[Operand, Operand]:
        found = zip(gradients(value, self._variables), self._variables, strict=True)
        parts = [zeros_like(variable) if part is None else convert_to_tensor(part) for part, variable in found]
        return value, concat([reshape(part, [-1]) for part in parts], 0)

    def minimize(
        self,
        session: Session | None = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[Array], object] | None = None,
        loss_callback: Callable[..., object] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Leaves the best values in the variables. `loss_callback` gets the `fetches` of each evaluation."""
        import scipy.optimize  # which only this class needs

        run = session_or_default(session).run
        starts = run(self._variables)
        ends = np.cumsum([np.size(start) for start in starts])[:-1]

        def load(vector: Array) -> None:
            parts = zip(self._fed, np.split(vector, ends), starts, strict=True)
            run(self._assign, {fed: part.reshape(np.shape(start)) for fed, part, start in parts})

        def evaluate(vector: Array, wanted: Any) -> Any:
            load(vector)
            return run(wanted, feed_dict, **run_kwargs)

        def objective(vector: Array) -> tuple[float, Array]:
            (loss, gradient), fetched = evaluate(vector, (self._loss, list(fetches or ())))
            if loss_callback:
                loss_callback(*fetched)
            return loss.item(), gradient.astype(np.float64)

        def constraint(kind: str, value: Operand, slope: Operand) -> dict[str, Any]:
            return {
                "type": kind,
                "fun": lambda x: evaluate(x, value),
                "jac": lambda x: evaluate(x, slope).astype(float),
            }

        def joined(values: Iterable[Any]) -> Array:
            pairs = zip(values, starts, strict=True)
            return np.concatenate([np.broadcast_to(value, np.shape(start)).ravel() for value, start in pairs])

        options = {"method": "L-BFGS-B", **self.optimizer_kwargs}
        if self._bounds:
            lows, highs = zip(*[self._bounds.get(v, (-np.inf, np.inf)) for v in self._variables], strict=True)
            options["bounds"] = list(zip(joined(lows), joined(highs), strict=True))
        options["constraints"] = [constraint(kind, *parts) for kind, parts in self._constraints]
        start = joined(starts).astype(np.float64)
        load(scipy.optimize.minimize(objective, start, jac=True, callback=step_callback, **options).x)
