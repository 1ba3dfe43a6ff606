"""`gradients`, and the rules that programs add."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...autodiff import hessian_matrices, symbolic
from ...autodiff.registry import Gradients, Step
from ...autodiff.rules import RULES
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import convert

F = TypeVar("F", bound=Callable[..., Any])
# 1.15 had no rule for these ops, so a program may bring its own.
_REPLACEABLE = {
    *("AdjustContrastv2", "AdjustHue", "AdjustSaturation", "ClipByValue", "CropAndResizeGradImage", "GRUBlockCell"),
    *("LRNGrad", "LSTMBlockCell", "Lu", "ResizeArea", "ResizeBicubicGrad", "ResizeBilinearGrad", "SegmentProd"),
    *("ResizeNearestNeighborGrad", "SoftsignGrad", "TruncateMod"),
}


class AggregationMethod:
    """They are all the same here."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(str, enum.Enum):
    NONE = "none"
    ZERO = "zero"


def gradients(
    ys: TensorLike,
    xs: Operand | Sequence[Operand],
    grad_ys: TensorLike = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Operand | Sequence[Operand] | None = None,
    unconnected_gradients: str = UnconnectedGradients.NONE,
) -> list[Any]:
    listed = isinstance(ys, list | tuple)
    targets = [y if isinstance(y, Operand) else convert(y, near=[xs]) for y in (ys if listed else [ys])]
    return symbolic.gradients(
        targets if listed else targets[0],
        xs,
        grad_ys,
        stop_gradients,
        name,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
        gate_gradients=gate_gradients,
        unconnected_gradients=unconnected_gradients,
    )


def hessians(
    ys: Operand | Sequence[Operand],
    xs: Operand | Sequence[Operand],
    name: str | None = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Operand]:
    return hessian_matrices.hessians(ys, xs, gate_gradients, name=name)


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """As `f`, with the gradient of the identity. The variables that it reads get none."""

    @symbolic.custom_gradient
    def passing(*args: Any, **kwargs: Any) -> tuple[Any, Callable[..., Any]]:
        def gradient(*grads: Operand, variables: Sequence[Operand] = ()) -> Any:
            return (grads, [None] * len(variables)) if variables else grads

        return f(*args, **kwargs), gradient

    return passing


class RegisterGradient:
    """Decorates `function(op, *output_gradients)`, the rule for an op type or for a `gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError(f"RegisterGradient takes the name of an op type or of a rule, not {op_type!r}")
        self._op_type = op_type

    def __call__(self, f: F) -> F:
        # Programs catch this error to find out whether an op has a rule yet.
        if self._op_type in RULES and self._op_type not in _REPLACEABLE:
            raise KeyError(f"A gradient named {self._op_type!r} is already registered")
        _REPLACEABLE.discard(self._op_type)

        @RULES.register(self._op_type)
        def rule(op: Step, *grads: Operand | None) -> Gradients:
            return f(op.operation or op, *grads)

        return f


def NotDifferentiable(op_type: str) -> None:
    """No gradient flows through ops of this type."""
    RegisterGradient(op_type)(lambda op, *grads: [None] * len(op.inputs))


NoGradient = NotDifferentiable
