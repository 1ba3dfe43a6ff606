"""Threads that keep queues filled."""

from __future__ import annotations

import contextlib
import logging
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

from .... import errors
from ....core.graph.defaults import add_to_collection, get_default_graph
from ....core.graph.operation import Operation
from ....core.native import protos
from ....core.session.session import Session, get_default_session
from .coordination import Coordinator

if TYPE_CHECKING:
    from ..queues import QueueBase

__all__ = ["QueueRunner", "add_queue_runner", "start_queue_runners"]

_logger = logging.getLogger("tensorflow")
_QUEUE_RUNNERS = "queue_runners"
_POLL_SECONDS = 0.2


class QueueRunner:
    """Runs each of `enqueue_ops` over and over in a thread. The last thread to run out of input closes the queue."""

    def __init__(
        self,
        queue: QueueBase | None = None,
        enqueue_ops: Iterable[object] | None = None,
        close_op: Operation | None = None,
        cancel_op: Operation | None = None,
        queue_closed_exception_types: tuple[type[errors.OpError], ...] | None = None,
        queue_runner_def: None = None,
        import_scope: None = None,
    ) -> None:
        if queue_runner_def is not None or import_scope is not None:
            raise ValueError("queue_runner_def and import_scope are not supported: use QueueRunner.from_proto")
        self.enqueue_ops = list(enqueue_ops or ())
        if queue is None or not self.enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops")
        ends = (errors.OutOfRangeError,) if queue_closed_exception_types is None else queue_closed_exception_types
        if not (isinstance(ends, tuple) and ends and all(issubclass(end, errors.OpError) for end in ends)):
            raise TypeError(f"queue_closed_exception_types must be a tuple of OpError types, not {ends!r}")
        self.queue, self.queue_closed_exception_types = queue, ends
        self.close_op = close_op or queue.close()
        self.cancel_op = cancel_op or queue.close(cancel_pending_enqueues=True)
        self.exceptions_raised: list[Exception] = []  # by threads without a coordinator
        self._lock = threading.Lock()
        self._filling: weakref.WeakKeyDictionary[Session, int] = weakref.WeakKeyDictionary()  # how many threads are

    @property
    def name(self) -> str:
        return self.queue.name

    def to_proto(self) -> protos.Message:
        return protos.QueueRunnerDef(
            queue_name=self.name,
            enqueue_op_name=[self.close_op.graph.as_graph_element(op).name for op in self.enqueue_ops],
            close_op_name=self.close_op.name,
            cancel_op_name=self.cancel_op.name,
            queue_closed_exception_types=[end.error_code for end in self.queue_closed_exception_types],
        )

    @staticmethod
    def from_proto(queue_runner_def: protos.Message | bytes) -> QueueRunner:
        """The runner whose ops the default graph has."""
        stored, find = protos.coerce(protos.QueueRunnerDef, queue_runner_def), get_default_graph().as_graph_element
        ends = tuple(errors.BY_CODE[code] for code in stored.queue_closed_exception_types)
        closing = find(stored.close_op_name), find(stored.cancel_op_name)
        return QueueRunner(find(stored.queue_name), map(find, stored.enqueue_op_name), *closing, ends or None)

    def create_threads(
        self, sess: Session, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """Gives none while earlier ones still run. All are daemons, so a program that forgets them can exit."""
        with self._lock:
            if self._filling.get(sess):
                return []
            self._filling[sess], self.exceptions_raised = len(self.enqueue_ops), []
        threads = [self._thread(self._fill, sess, coord, op) for op in self.enqueue_ops]
        if coord:
            threads.append(self._thread(self._cancel_on_stop, sess, coord))
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def _thread(self, job: Callable[..., None], *arguments: object) -> threading.Thread:
        return threading.Thread(target=job, args=arguments, name=f"QueueRunnerThread-{self.name}", daemon=True)

    def _fill(self, session: Session, coord: Coordinator | None, op: object) -> None:
        should_stop, ran_out = (coord or Coordinator()).should_stop, False
        try:
            enqueue = session.make_callable(op)
            while not should_stop():
                enqueue()
        except self.queue_closed_exception_types:
            ran_out = True
        except Exception as error:
            if session.connection.is_closed:
                return
            if coord:
                coord.request_stop(error)
                return
            _logger.error("Exception in QueueRunner %s: %s", self.name, error)
            self.exceptions_raised.append(error)
            ran_out = True  # or whoever reads the queue would wait for ever
        finally:
            with self._lock:
                self._filling[session] -= 1
                is_last = not self._filling[session]
        if ran_out and is_last:
            _run_if_open(session, self.close_op)

    def _cancel_on_stop(self, session: Session, coord: Coordinator) -> None:
        """Wakes the threads that wait at either end of the queue."""
        while not (coord.wait_for_stop(_POLL_SECONDS) or session.connection.is_closed):
            pass
        _run_if_open(session, self.cancel_op)


def _run_if_open(session: Session, op: Operation) -> None:
    with contextlib.suppress(errors.OpError, RuntimeError):  # the queue or the session is closed already
        session.run(op)


def add_queue_runner(qr: QueueRunner, collection: Hashable = _QUEUE_RUNNERS) -> None:
    add_to_collection(collection, qr)


def start_queue_runners(
    sess: Session | None = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: Hashable = _QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Starts the threads of every runner in the session's graph, and gives them."""
    session = get_default_session() if sess is None else sess
    if session is None:
        raise ValueError("Cannot start queue runners: no default session is registered. Pass one as `sess`")
    if hasattr(session, "should_stop"):
        return []  # a monitored session has started them
    if not isinstance(session, Session):
        raise TypeError(f"sess must be a Session, not {session!r}")
    runners = session.graph.get_collection(collection)
    return [thread for runner in runners for thread in runner.create_threads(session, coord, daemon, start)]
