"""A model's named entry points."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..core.operation import Output
from ..core.plan import Plan
from ..core.session import Session


class Signature:
    """Takes inputs by keyword and returns a dict of NumPy values. `inputs` and `outputs` map keys to graph edges."""

    def __init__(
        self, name: str, session: Session, inputs: Mapping[str, Output], outputs: Mapping[str, Output]
    ) -> None:
        self.name, self.inputs, self.outputs = name, dict(inputs), dict(outputs)
        self._session = session
        self._calls: dict[tuple[str, ...], Callable[..., Any]] = {}

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        plan = self._calls.get(tuple(inputs))
        if plan is None:
            plan = self._calls[tuple(inputs)] = (
                Plan(self._session._connection, list(self.outputs.values()), [self.inputs[k] for k in inputs])
                .prepare()
                .run
            )
        return dict(zip(self.outputs, plan(inputs.values())))
