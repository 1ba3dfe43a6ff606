"""Sessions that initialize or restore themselves, start the queue runners, and call hooks around each run."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

from .... import errors
from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import Graph
from ....core.native import protos
from ....core.native.protos import Message
from ....core.session.session import Session
from .coordination import Coordinator
from .queue_runner import start_queue_runners
from .run_hooks import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from .scaffolds import ChiefSessionCreator, Scaffold, SessionCreator, WorkerSessionCreator
from .writing_hooks import CheckpointSaverHook, StepCounterHook, SummarySaverHook

T = TypeVar("T")
_logger = logging.getLogger("tensorflow")
_DEFAULT: Any = object()


class MonitoredSession:
    """If a task of its cluster restarts, it opens a new session and runs again. Running out of input ends its block."""

    _recovers_from: tuple[type[Exception], ...] = (errors.AbortedError, errors.UnavailableError)

    class StepContext:
        """What the function given to `run_step_fn` gets."""

        def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session, self.run_with_hooks = session, run_with_hooks_fn

        def request_stop(self) -> NoReturn:
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Iterable[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._creator, self._hooks = session_creator or ChiefSessionCreator(), list(hooks or ())
        self._grace, self._graph = stop_grace_period_secs, get_default_graph()
        self._sess: Session | None = None
        self._was_finalized = self._graph.finalized
        for hook in self._hooks:
            hook.begin()
        self._open()

    def _open(self) -> None:
        self._coord, self._is_stop_requested = Coordinator(clean_stop_exception_types=()), False
        with self._graph.as_default():
            self._sess = session = self._creator.create_session()
            start_queue_runners(session, self._coord)
            for hook in self._hooks:
                hook.after_create_session(session, self._coord)

    @property
    def graph(self) -> Graph | None:
        return None if self._sess is None else self._sess.graph

    def raw_session(self) -> Session:
        """The session without its hooks."""
        if self._sess is None:
            raise RuntimeError("Session is already closed.")
        return self._sess

    _tf_sess = raw_session  # programs call it to save

    def run(
        self,
        fetches: object,
        feed_dict: Mapping[Any, object] | None = None,
        options: Message = None,
        run_metadata: Message = None,
    ) -> Any:
        return self._recovering(lambda: self._run_with_hooks(fetches, feed_dict, options, run_metadata))

    def run_step_fn(self, step_fn: Callable[[StepContext], T]) -> T:
        """Calls `step_fn(step_context)`, all of it again if the session has to be replaced."""
        return self._recovering(lambda: step_fn(self.StepContext(self.raw_session(), self._run_with_hooks)))

    def _recovering(self, action: Callable[[], T]) -> T:
        while True:
            try:
                return action()
            except self._recovers_from as error:
                _logger.info("Opening a new session after this error: %s", error)
                with contextlib.suppress(errors.OpError):
                    self._shut()
                self._open()
            except Exception:
                self._coord.raise_requested_exception()  # a queue runner's error is the cause of an empty queue
                raise

    def _run_with_hooks(
        self,
        fetches: object,
        feed_dict: Mapping[Any, object] | None = None,
        options: Message = None,
        run_metadata: Message = None,
    ) -> Any:
        if self._is_stop_requested:
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self.raw_session())
        wanted, feeds = {-1: fetches}, dict(feed_dict or {})
        for index, hook in enumerate(self._hooks):
            if (request := hook.before_run(context)) is None:
                continue
            if request.fetches is not None:
                wanted[index] = request.fetches
            for key, value in (request.feed_dict or {}).items():
                if key in feeds:
                    raise RuntimeError(f"{type(hook).__name__} feeds {key!r}, which is fed already")
                feeds[key] = value
            if request.options is not None:
                earlier, options = options, protos.RunOptions()
                for part in filter(None, (earlier, request.options)):
                    options.MergeFrom(part)
        if options is not None and run_metadata is None:
            run_metadata = protos.RunMetadata()
        results = context.session.run(wanted, feeds, options, run_metadata)
        for index, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(results.get(index), options, run_metadata))
        self._is_stop_requested = context.stop_requested
        return results[-1]

    def should_stop(self) -> bool:
        if self._sess is None or self._is_stop_requested:
            return True
        self._coord.raise_requested_exception()
        return self._coord.should_stop()

    def close(self) -> None:
        self._close(has_failed=False)

    def __enter__(self) -> MonitoredSession:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> bool:
        has_failed = kind is not None and not issubclass(kind, errors.OutOfRangeError | StopIteration)
        self._close(has_failed)
        return not has_failed

    def _close(self, has_failed: bool) -> None:
        session = self.raw_session()
        try:
            for hook in () if has_failed else self._hooks:
                hook.end(session)
        finally:
            if not self._was_finalized:
                self._graph.reopen()
            self._shut()

    def _shut(self) -> None:
        session, self._sess = self.raw_session(), None
        self._coord.request_stop()
        with contextlib.closing(session):
            self._coord.join(stop_grace_period_secs=self._grace, ignore_live_threads=True)


class SingularMonitoredSession(MonitoredSession):
    """For a single process: it never opens a second session."""

    _recovers_from = ()

    def __init__(
        self,
        hooks: Iterable[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Message = None,
        checkpoint_dir: str | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: str | None = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)


def _interval(seconds: Any, steps: Any, default: tuple[float | None, int | None]) -> tuple[float | None, int | None]:
    if seconds is _DEFAULT and steps is _DEFAULT:
        return default
    return (None if seconds is _DEFAULT else seconds) or None, (None if steps is _DEFAULT else steps) or None


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: str | None = None,
    scaffold: Scaffold | None = None,
    hooks: Iterable[SessionRunHook] | None = None,
    chief_only_hooks: Iterable[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = _DEFAULT,
    save_summaries_steps: int | None = _DEFAULT,
    save_summaries_secs: float | None = _DEFAULT,
    config: Message = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = _DEFAULT,
    summary_dir: str | None = None,
) -> MonitoredSession:
    """With a folder, the chief resumes from it, and saves every 600 seconds and writes summaries every 100 steps."""
    scaffold = scaffold or Scaffold()
    if not is_chief:
        worker = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(worker, hooks, stop_grace_period_secs)
    own, summary_dir = list(chief_only_hooks or ()), summary_dir or checkpoint_dir
    if summary_dir and log_step_count_steps:
        own.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
    seconds, steps = _interval(save_summaries_secs, save_summaries_steps, (None, 100))
    if summary_dir and (seconds or steps):
        own.append(SummarySaverHook(steps, seconds, summary_dir, scaffold=scaffold))
    seconds, steps = _interval(save_checkpoint_secs, save_checkpoint_steps, (600, None))
    if checkpoint_dir and (seconds or steps):
        own.append(CheckpointSaverHook(checkpoint_dir, seconds, steps, scaffold=scaffold))
    chief = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(chief, [*own, *(hooks or ())], stop_grace_period_secs)
