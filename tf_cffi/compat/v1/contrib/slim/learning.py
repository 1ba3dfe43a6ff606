"""A training step, and the loop that repeats it."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..... import clip_by_norm, errors, name_scope, ops
from .....core.graph.collections import GraphKeys
from .....core.graph.graph import Graph
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....core.session.session import Session
from .....dispatch import graph_of
from .....train import Optimizer, get_or_create_global_step
from .....variables import Variable
from ... import train as _train
from ..layers import training_steps
from ..layers.training_steps import Pairs, after, with_values

_DEFAULT = 0  # as for a Supervisor, since None means "without"

multiply_gradients = training_steps.multiply_gradients


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: TensorLike) -> Pairs:
    """Clips each gradient on its own."""
    return [(with_values(g, lambda x: clip_by_norm(x, max_norm)), variable) for g, variable in gradients_to_variables]


def create_train_op(
    total_loss: Operand,
    optimizer: Optimizer,
    global_step: Any = _DEFAULT,
    update_ops: Iterable[TensorLike] | None = None,
    variables_to_train: Sequence[Variable] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: object = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Mapping[Any, TensorLike] | None = None,
    check_numerics: bool = True,
) -> Operand:
    """The loss, whose evaluation also runs `update_ops`, by default `UPDATE_OPS`, and updates the variables."""
    graph = graph_of(total_loss)
    step = get_or_create_global_step() if isinstance(global_step, int) else global_step
    loss = after(total_loss, graph.get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else update_ops)
    pairs = multiply_gradients(
        optimizer.compute_gradients(loss, variables_to_train, gate_gradients), gradient_multipliers or {}
    )
    if clip_gradient_norm > 0:
        pairs = clip_gradient_norms(pairs, clip_gradient_norm)
    if summarize_gradients:
        training_steps.summarize_gradients(pairs)
    update = optimizer.apply_gradients(pairs, step)
    with name_scope("train_op"):
        checked = ops.check_numerics(loss, "LossTensor is inf or nan") if check_numerics else loss
        train_op = after(checked, [update], "control_dependency")
    graph.add_to_collection(GraphKeys.TRAIN_OP, train_op)
    return train_op


def train_step(
    sess: Session, train_op: Operand, global_step: Variable, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """The loss of one step, and whether to stop."""
    start = time.time()
    loss = sess.run(train_op)
    step, flags = sess.run(
        [
            global_step,
            {key: train_step_kwargs[key] for key in ("should_log", "should_stop") if key in train_step_kwargs},
        ]
    )
    if flags.get("should_log"):
        message = "global step %d: loss = %.4f (%.3f sec/step)"
        logging.getLogger("tensorflow").info(message, step, loss, time.time() - start)
    return loss, bool(flags.get("should_stop"))


def train(
    train_op: Operand,
    logdir: str | None,
    train_step_fn: Callable[..., tuple[Any, bool]] = train_step,
    train_step_kwargs: Any = _DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Variable | None = None,
    number_of_steps: int | None = None,
    init_op: Any = _DEFAULT,
    init_feed_dict: Mapping[Any, object] | None = None,
    local_init_op: Any = _DEFAULT,
    init_fn: Callable[[Session], object] | None = None,
    ready_op: Any = _DEFAULT,
    summary_op: Any = _DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = _DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: None = None,
    session_config: Any = None,
    session_wrapper: Callable[[Session], Session] | None = None,
    trace_every_n_steps: None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Trains until the global step is `number_of_steps` or the input ends, and gives the last loss.

    It goes on from the checkpoint in `logdir`, and saves there.
    """
    if sync_optimizer is not None or trace_every_n_steps is not None or startup_delay_steps:
        raise NotImplementedError("train does not support sync_optimizer, trace_every_n_steps or startup_delay_steps")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError(f"number_of_steps must be positive or None, not {number_of_steps}")
    with (graph or graph_of(train_op)).as_default():
        step = get_or_create_global_step() if global_step is None else global_step
        if isinstance(train_step_kwargs, int):
            train_step_kwargs = {"should_stop": step >= number_of_steps if number_of_steps else ops.identity(False)}
            if log_every_n_steps > 0:
                train_step_kwargs["should_log"] = ops.equal(step % log_every_n_steps, 0)
        supervisor = _train.Supervisor(
            ready_op=ready_op,
            is_chief=is_chief,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            logdir=logdir,
            summary_op=summary_op,
            saver=saver or _DEFAULT,
            global_step=step,
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            summary_writer=summary_writer,
            init_fn=init_fn,
        )
    loss, is_done = None, False
    with supervisor.managed_session(master, session_config) as session:
        runner = session_wrapper(session) if session_wrapper else session
        with contextlib.suppress(errors.OutOfRangeError):
            while not (is_done or supervisor.should_stop()):
                loss, is_done = train_step_fn(runner, train_op, step, train_step_kwargs)
        if logdir and is_chief:
            supervisor.saver.save(session, supervisor.save_path, global_step=step)
    return loss
