"""One op that takes a step of training and gives the loss."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ..... import IndexedSlices, clip_by_global_norm, global_norm, ops, truncated_normal
from .....api.initializers import constant_initializer
from .....api.variable_scopes import get_variable, variable_scope
from .....core.graph.collections import GraphKeys
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....dispatch import convert, graph_of
from .....train import Optimizer, get_global_step
from .....variables import Variable
from ... import summary, train

Pairs: TypeAlias = list[tuple[Any, Variable]]  # each gradient is a tensor, IndexedSlices or None

OPTIMIZER_CLS_NAMES: Mapping[str, Callable[..., Optimizer]] = {
    "Adagrad": train.AdagradOptimizer,
    "Adam": train.AdamOptimizer,
    "Ftrl": train.FtrlOptimizer,
    "Momentum": functools.partial(train.MomentumOptimizer, momentum=0.9),
    "RMSProp": train.RMSPropOptimizer,
    "SGD": train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def after(value: TensorLike, dependencies: Iterable[TensorLike], name: str | None = None) -> Operand:
    with graph_of(value).control_dependencies(list(dependencies)):
        return ops.identity(value, name)


def with_values(gradient: Any, change: Callable[[Operand], Operand]) -> Any:
    if isinstance(gradient, IndexedSlices):
        return IndexedSlices(change(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else change(gradient)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[Any, TensorLike]) -> Pairs:
    """The multipliers are keyed by variables or their names."""

    def scaled(gradient: Any, variable: Variable) -> Any:
        keys = [key for key in (variable, variable.op.name, variable.name) if key in gradient_multipliers]
        return with_values(gradient, lambda x: x * gradient_multipliers[keys[0]]) if keys else gradient

    return [(scaled(gradient, variable), variable) for gradient, variable in grads_and_vars]


def summarize_gradients(pairs: Pairs, histograms: bool = True, norms: bool = True) -> None:
    for gradient, variable in pairs:
        values, name = getattr(gradient, "values", gradient), variable.name.replace(":", "_")
        if gradient is not None and histograms:
            summary.histogram(f"gradients/{name}", values)
        if gradient is not None and norms:
            summary.scalar(f"gradient_norm/{name}", global_norm([values]))


def _optimizer(given: Any, rate: TensorLike) -> Optimizer:
    if isinstance(given, str) and given not in OPTIMIZER_CLS_NAMES:
        raise ValueError(f"The optimizer's name must be one of {', '.join(OPTIMIZER_CLS_NAMES)}, not {given!r}")
    if rate is None and isinstance(given, (str, type)):
        raise ValueError(f"The optimizer {given!r} needs a learning_rate")
    make = OPTIMIZER_CLS_NAMES[given] if isinstance(given, str) else given
    made = make if isinstance(make, Optimizer) else make() if rate is None else make(rate)
    if not isinstance(made, Optimizer):
        raise ValueError(f"{given!r} does not give an optimizer")
    return made


def optimize_loss(
    loss: TensorLike,
    global_step: Variable | None,
    learning_rate: TensorLike,
    optimizer: str | Optimizer | Callable[..., Optimizer],
    gradient_noise_scale: float | None = None,
    gradient_multipliers: Mapping[Any, TensorLike] | None = None,
    clip_gradients: float | Callable[[Pairs], Pairs] | None = None,
    learning_rate_decay_fn: Callable[[Operand, Variable], Operand] | None = None,
    update_ops: Iterable[TensorLike] | None = None,
    variables: Sequence[Variable] | None = None,
    name: str | None = None,
    summaries: Sequence[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Operand:
    """The loss, whose evaluation also runs `update_ops`, by default `UPDATE_OPS`, and updates the variables."""
    loss, step = convert(loss), get_global_step() if global_step is None else global_step
    summaries = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    if unknown := set(summaries) - set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"summaries must be among {OPTIMIZER_SUMMARIES}, not {sorted(unknown)}")
    with variable_scope(name, "OptimizeLoss", [loss]):
        loss = after(loss, graph_of().get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else update_ops)
        rate = learning_rate
        if not (rate is None or isinstance(rate, Operand)):
            rate = get_variable("learning_rate", [], initializer=constant_initializer(rate), trainable=False)
        if rate is not None and learning_rate_decay_fn is not None:
            if step is None:
                raise ValueError("learning_rate_decay_fn needs a global_step")
            rate = learning_rate_decay_fn(rate, step)
            if "learning_rate" in summaries:
                summary.scalar("learning_rate", rate)
        chosen = _optimizer(optimizer, rate)
        pairs: Pairs = chosen.compute_gradients(loss, variables)
        if gradient_noise_scale is not None:
            pairs = [(_noisy(gradient, gradient_noise_scale), variable) for gradient, variable in pairs]
        pairs = multiply_gradients(pairs, gradient_multipliers or {})
        if {"global_gradient_norm", "gradient_norm"} & set(summaries):
            summary.scalar("global_norm/gradient_norm", global_norm([gradient for gradient, _ in pairs]))
        if callable(clip_gradients):
            pairs = clip_gradients(pairs)
        elif clip_gradients is not None:
            clipped, _ = clip_by_global_norm([gradient for gradient, _ in pairs], clip_gradients)
            pairs = [(gradient, variable) for gradient, (_, variable) in zip(clipped, pairs, strict=True)]
        if "loss" in summaries:
            summary.scalar("loss", loss)
        summarize_gradients(pairs, "gradients" in summaries, "gradient_norm" in summaries)
        return after(loss, [chosen.apply_gradients(pairs, step if increment_global_step else None, "train")])


def _noisy(gradient: Any, scale: float) -> Operand | None:
    if gradient is None:
        return None
    dense = convert(gradient)
    return dense + truncated_normal(ops.shape(dense), stddev=scale, dtype=dense.dtype)
