"""The hooks that stop a run, feed it, or report on it in the log."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ....core.graph.defaults import get_default_graph
from ....core.session.session import Session
from ....train.step_counter import get_global_step
from .coordination import Coordinator
from .run_hooks import SecondOrStepTimer, SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues

_logger = logging.getLogger("tensorflow")


class StepHook(SessionRunHook):
    """Reads the global step between runs, since a fetch along with a step may see either value."""

    def begin(self) -> None:
        if (counter := get_global_step()) is None:
            raise RuntimeError(f"Global step should be created to use {type(self).__name__}")
        self._global_step_tensor = counter

    def _step(self, session: Session) -> int:
        return int(session.run(self._global_step_tensor))


class StopAtStepHook(StepHook):
    """Stops after `num_steps` more steps, or at the global step `last_step`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Give either num_steps or last_step, and not both")
        self._num_steps, self._last_step = num_steps, last_step

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._last_step is None:
            self._last_step = self._step(session) + (self._num_steps or 0)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step(run_context.session) >= (self._last_step or 0):
            run_context.request_stop()


class GlobalStepWaiterHook(StepHook):
    """Holds the first run back until other workers have reached a step."""

    def __init__(self, wait_until_step: int) -> None:
        self._awaited = wait_until_step

    def before_run(self, run_context: SessionRunContext) -> None:
        while self._awaited > 0 and self._step(run_context.session) < self._awaited:
            time.sleep(0.5)
        self._awaited = 0


class NanLossDuringTrainingError(RuntimeError):
    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises, or else just stops, when the loss is NaN."""

    def __init__(self, loss_tensor: object, fail_on_nan_loss: bool = True) -> None:
        self._loss, self._fails = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            _logger.error("The loss is NaN.")
            if self._fails:
                raise NanLossDuringTrainingError
            run_context.request_stop()


class LoggingTensorHook(SessionRunHook):
    """Logs tensors, given as a list or by label, every so many runs or seconds."""

    def __init__(
        self,
        tensors: Mapping[str, object] | Iterable[object],
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"every_n_iter has to be positive, not {every_n_iter}")
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._tensors = dict(sorted(tensors.items())) if isinstance(tensors, Mapping) else {t: t for t in tensors}
        self._at_end, self._formatter, self._runs = at_end, formatter, 0

    def begin(self) -> None:
        graph = get_default_graph()
        # An op's name stands for its result.
        names = {label: f"{t}:0" for label, t in self._tensors.items() if isinstance(t, str) and ":" not in t}
        self._tensors |= {label: graph.get_tensor_by_name(name) for label, name in names.items()}
        self._runs = 0
        if self._timer:
            self._timer.reset()

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer is not None and self._timer.should_trigger_for_step(self._runs)
        return SessionRunArgs(list(self._tensors.values())) if is_due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None:
            self._log(run_values.results)
        self._runs += 1

    def end(self, session: Session) -> None:
        if self._at_end:
            self._log(session.run(list(self._tensors.values())))

    def _log(self, results: list[Any]) -> None:
        values = dict(zip(self._tensors, results, strict=True))
        seconds = self._timer.update_last_triggered_step(self._runs)[0] if self._timer else None
        with np.printoptions(suppress=True):
            if self._formatter:
                _logger.info(self._formatter(values))
            else:
                shown = ", ".join(f"{label} = {value!s}" for label, value in values.items())
                _logger.info("%s%s", shown, "" if seconds is None else f" ({seconds:.3f} sec)")


class FeedFnHook(SessionRunHook):
    """Adds the feeds that a function gives to each run."""

    def __init__(self, feed_fn: Callable[[], Mapping[Any, object]]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())


class FinalOpsHook(SessionRunHook):
    """Computes `final_ops_values` at the end."""

    def __init__(self, final_ops: object, final_ops_feed_dict: Mapping[Any, object] | None = None) -> None:
        self._fetches, self._feeds = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Session) -> None:
        if self._fetches is not None:
            self.final_ops_values = session.run(self._fetches, self._feeds)
