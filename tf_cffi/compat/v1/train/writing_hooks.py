"""The hooks that write checkpoints and summaries."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ....core.graph.collections import GraphKeys
from ....core.native import protos
from ....core.session.session import Session
from ....train.saver import Saver
from .. import summary
from .checkpoints import write_graph
from .coordination import Coordinator
from .run_hooks import SecondOrStepTimer, SessionRunArgs, SessionRunContext, SessionRunValues
from .watching_hooks import StepHook

if TYPE_CHECKING:
    from .scaffolds import Scaffold

_logger = logging.getLogger("tensorflow")


class CheckpointSaverListener:
    """Is told of what a `CheckpointSaverHook` does."""

    def begin(self) -> None:
        """The last chance to add to the graph."""

    def before_save(self, session: Session, global_step_value: int) -> None:
        """Called before each checkpoint."""

    def after_save(self, session: Session, global_step_value: int) -> bool | None:
        """Gives True to stop the training."""

    def end(self, session: Session, global_step_value: int) -> None:
        """Called after the last checkpoint."""


class CheckpointSaverHook(StepHook):
    """Saves at the start, every so many seconds or steps, and at the end."""

    def __init__(
        self,
        checkpoint_dir: str,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Scaffold | None = None,
        listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("Give either a saver or a scaffold, and not both")
        self._checkpoint_dir, self._save_path = checkpoint_dir, os.path.join(checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold, self._listeners = saver, scaffold, list(listeners or ())
        self._timer = SecondOrStepTimer(save_secs, save_steps)

    def begin(self) -> None:
        super().begin()
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        write_graph(session.graph.as_graph_def(add_shapes=True), self._checkpoint_dir, "graph.pbtxt")
        summary.FileWriterCache.get(self._checkpoint_dir).add_graph(session.graph)
        self._save(session, self._step(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Session) -> None:
        if (step := self._step(session)) != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)
        summary.FileWriterCache.get(self._checkpoint_dir).flush()

    def _save(self, session: Session, step: int) -> bool:
        """Says whether a listener asks to stop."""
        saver = self._saver or (self._scaffold.saver if self._scaffold else None)
        savers = [saver] if saver else session.graph.get_collection(GraphKeys.SAVERS)
        if len(savers) != 1:
            raise RuntimeError(f"The graph's collection has {len(savers)} savers: give the hook a saver or a scaffold")
        _logger.info("Saving checkpoints for %d into %s.", step, self._save_path)
        self._timer.update_last_triggered_step(step)
        for listener in self._listeners:
            listener.before_save(session, step)
        savers[0].save(session, self._save_path, global_step=step)
        answers = [listener.after_save(session, step) for listener in self._listeners]
        return any(answers)


class _SummaryHook(StepHook):
    def __init__(self, timer: SecondOrStepTimer, folder: str | None, writer: summary.FileWriter | None) -> None:
        self._timer, self._output_dir, self._summary_writer = timer, folder, writer

    def begin(self) -> None:
        super().begin()
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = summary.FileWriterCache.get(self._output_dir)

    def end(self, session: Session | None = None) -> None:
        if self._summary_writer:
            self._summary_writer.flush()


class StepCounterHook(_SummaryHook):
    """Reports the steps per second."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: str | None = None,
        summary_writer: summary.FileWriter | None = None,
    ) -> None:
        super().__init__(SecondOrStepTimer(every_n_secs, every_n_steps), output_dir, summary_writer)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not self._timer.should_trigger_for_step(step := self._step(run_context.session)):
            return
        seconds, steps = self._timer.update_last_triggered_step(step)
        if seconds and steps is not None:
            report_speed(self._summary_writer, self._global_step_tensor.op.name, steps / seconds, step)


def report_speed(writer: summary.FileWriter | None, counter_name: str, steps_per_second: float, step: int) -> None:
    tag = f"{counter_name}/sec"
    if writer is not None:
        writer.add_summary(protos.Summary(value=[{"tag": tag, "simple_value": steps_per_second}]), step)
    _logger.info("%s: %g", tag, steps_per_second)


class SummarySaverHook(_SummaryHook):
    """Fetches summaries along with a run, every so many steps or seconds, and writes them."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: str | None = None,
        summary_writer: summary.FileWriter | None = None,
        scaffold: Scaffold | None = None,
        summary_op: object = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Give either a scaffold or a summary_op, and not both")
        super().__init__(SecondOrStepTimer(save_secs, save_steps), output_dir, summary_writer)
        self._scaffold, self._summary_op, self._next_step = scaffold, summary_op, 0

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        wanted = self._scaffold.summary_op if self._scaffold else self._summary_op
        if wanted is None or not self._timer.should_trigger_for_step(self._next_step):
            return None
        return SessionRunArgs(wanted if isinstance(wanted, list) else [wanted])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        self._next_step = step + 1
        if run_values.results is not None and self._summary_writer:
            self._timer.update_last_triggered_step(step)
            for serialized in run_values.results:
                self._summary_writer.add_summary(serialized, step)
