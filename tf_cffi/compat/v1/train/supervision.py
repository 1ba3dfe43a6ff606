"""The older way to run a training session, in which threads write the checkpoints and summaries."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import Graph
from ....core.native.protos import Message
from ....core.session.session import Session
from ....train.step_counter import get_global_step
from .. import summary as summaries
from .checkpoints import write_graph
from .coordination import Coordinator, LooperThread
from .queue_runner import QueueRunner
from .run_hooks import SecondOrStepTimer
from .scaffolds import default_part
from .session_managers import SessionManager
from .writing_hooks import report_speed


class Supervisor:
    """Finalizes the graph. A part that is `USE_DEFAULT` is made for it, and one that is None is left out."""

    USE_DEFAULT = 0

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Mapping[Any, object] | None = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: str | None = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float | None = 120,
        save_model_secs: float | None = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Session], object] | None = None,
        local_init_run_options: Message = None,
    ) -> None:
        self._graph = graph = graph or get_default_graph()
        with graph.as_default():
            self.init_op, self.saver = _part("init_op", init_op), _part("saver", saver)
            self.ready_op, self.summary_op = _part("ready_op", ready_op), _part("summary_op", summary_op)
            self.ready_for_local_init_op = None if _is_default(ready_for_local_init_op) else ready_for_local_init_op
            self.global_step: Any = get_global_step() if _is_default(global_step) else global_step
            self.session_manager = session_manager or SessionManager(
                _part("local_init_op", local_init_op),
                self.ready_op,
                self.ready_for_local_init_op,
                graph,
                recovery_wait_secs,
                local_init_run_options,
            )
        self.is_chief, self.init_feed_dict, self.coord = is_chief, init_feed_dict, Coordinator()
        self._init_fn, self._grace, self._logdir = init_fn, stop_grace_secs, logdir if is_chief else None
        self.save_summaries_secs = save_summaries_secs if is_chief else None
        self.save_model_secs = save_model_secs if is_chief else None
        self.save_path = os.path.join(self._logdir, checkpoint_basename) if self._logdir else None
        if _is_default(summary_writer):
            summary_writer = summaries.FileWriter(self._logdir) if self._logdir else None
        self.summary_writer = summary_writer if is_chief else None
        graph.finalize()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Message = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """The chief restores or initializes the variables, and the others wait for that."""
        self.coord.clear_stop()
        if self.summary_writer:
            self.summary_writer.reopen()
        if self.is_chief:
            session = self.session_manager.prepare_session(
                master,
                self.init_op,
                self.saver,
                self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self.init_feed_dict,
                init_fn=self._init_fn,
            )
            if self._logdir:
                write_graph(self._graph.as_graph_def(add_shapes=True), self._logdir, "graph.pbtxt")
            if self.summary_writer:
                self.summary_writer.add_graph(self._graph)
            if start_standard_services:
                self.start_standard_services(session)
        else:
            session = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            self.start_queue_runners(session)
        return session

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Message = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """A block that ends by stopping the threads, and raises the first error of any but running out of input."""
        session = self.prepare_or_wait_for_session(master, config, start_standard_services=start_standard_services)
        with contextlib.closing(session):
            try:
                yield session
            except Exception as error:
                self.request_stop(error)
            finally:
                self.stop(close_summary_writer=close_summary_writer)

    def start_standard_services(self, sess: Session) -> list[LooperThread]:
        """Starts the threads that write summaries, the speed and checkpoints."""
        if not self.is_chief:
            raise RuntimeError("Only the chief can start the standard services")
        jobs: list[tuple[float, Callable[[], object]]] = []
        if self._logdir and self.save_summaries_secs and self.summary_writer:
            timer = SecondOrStepTimer(every_secs=self.save_summaries_secs)
            if self.summary_op is not None:
                jobs.append((self.save_summaries_secs, lambda: self.summary_computed(sess, sess.run(self.summary_op))))
            if self.global_step is not None:
                jobs.append((self.save_summaries_secs, lambda: self._report_speed(sess, timer)))
        if self.save_path and self.save_model_secs and self.saver:
            jobs.append((self.save_model_secs, lambda: self.saver.save(sess, self.save_path, self.global_step)))
        return [self.loop(*job) for job in jobs]

    def _report_speed(self, session: Session, timer: SecondOrStepTimer) -> None:
        step = int(session.run(self.global_step))
        seconds, steps = timer.update_last_triggered_step(step)
        report_speed(self.summary_writer, self.global_step.op.name, (steps or 0) / (seconds or 1), step)

    def start_queue_runners(
        self, sess: Session, queue_runners: Iterable[QueueRunner] | None = None
    ) -> list[threading.Thread]:
        runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS) if queue_runners is None else queue_runners
        return [thread for runner in runners for thread in runner.create_threads(sess, self.coord, True, True)]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Iterable[object] | None = None,
        kwargs: Mapping[str, object] | None = None,
    ) -> LooperThread:
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def summary_computed(self, sess: Session, summary: bytes | Message, global_step: int | None = None) -> None:
        if not self.summary_writer:
            raise RuntimeError("Writing a summary requires a summary writer: give the Supervisor a logdir")
        if global_step is None and self.global_step is not None:
            global_step = int(sess.run(self.global_step))
        self.summary_writer.add_summary(summary, global_step)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Stops the threads, and leaves the session open."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._grace, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                self.summary_writer.close()

    def request_stop(self, ex: BaseException | tuple[Any, ...] | None = None) -> None:
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self.coord.wait_for_stop()

    PrepareSession, StartStandardServices = prepare_or_wait_for_session, start_standard_services
    StartQueueRunners, Loop, SummaryComputed, Stop = start_queue_runners, loop, summary_computed, stop
    RequestStop, ShouldStop, StopOnException, WaitForStop = request_stop, should_stop, stop_on_exception, wait_for_stop


def _is_default(part: object) -> bool:
    return isinstance(part, int) and part == Supervisor.USE_DEFAULT


def _part(name: str, given: object) -> Any:
    return default_part(name) if _is_default(given) else given
