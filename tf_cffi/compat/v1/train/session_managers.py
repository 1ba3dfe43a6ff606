"""Opens a session whose variables come from a checkpoint or, failing that, from their initializers."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from .... import errors
from ....checkpoint.reader import get_checkpoint_state
from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import Graph
from ....core.native.protos import Message
from ....core.session.session import Session
from ....train.saver import Saver

_logger = logging.getLogger("tensorflow")


class SessionManager:
    """`ready_op` and `ready_for_local_init_op` give the names of the variables that still lack a value."""

    def __init__(
        self,
        local_init_op: object = None,
        ready_op: object = None,
        ready_for_local_init_op: object = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Message = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("A ready_for_local_init_op needs a local_init_op")
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph, self._pause = graph or get_default_graph(), recovery_wait_secs

    def prepare_session(
        self,
        master: str,
        init_op: object = None,
        saver: Saver | None = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Message = None,
        init_feed_dict: Mapping[Any, object] | None = None,
        init_fn: Callable[[Session], object] | None = None,
    ) -> Session:
        """`init_op` and `init_fn` run only if there is no checkpoint."""
        session = Session(master, self._graph, config)
        patience = max_wait_secs if wait_for_checkpoint else 0
        if not self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience):
            if init_op is None and not init_fn and self._local_init_op is None:
                raise RuntimeError("Model is not initialized and no init_op or init_fn or local_init_op was given")
            if init_op is not None:
                session.run(init_op, init_feed_dict)
            if init_fn:
                init_fn(session)
        if missing := self._complete(session):
            raise RuntimeError(f"Init operations did not make model ready. Variables not initialized: {missing}")
        return session

    def recover_session(
        self,
        master: str,
        saver: Saver | None = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Message = None,
    ) -> tuple[Session, bool]:
        """A session, and whether a checkpoint has made it ready."""
        session = Session(master, self._graph, config)
        patience = max_wait_secs if wait_for_checkpoint else 0
        is_restored = self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
        return session, not self._complete(session) and is_restored

    def wait_for_session(self, master: str, config: Message = None, max_wait_secs: float | None = math.inf) -> Session:
        """Waits until the chief of a cluster has given the variables their values."""
        deadline = time.monotonic() + (math.inf if max_wait_secs is None else max_wait_secs)
        while missing := self._complete(session := Session(master, self._graph, config)):
            session.close()
            if time.monotonic() + self._pause > deadline:
                raise errors.DeadlineExceededError(f"After {max_wait_secs} s, these still had no value: {missing}")
            _logger.info("Waiting for these variables to be initialized: %s", missing)
            time.sleep(self._pause)
        return session

    def _restore(
        self, session: Session, saver: Saver | None, folder: str | None, prefix: str | None, patience: float
    ) -> bool:
        if folder and prefix:
            raise ValueError("Give either checkpoint_dir or checkpoint_filename_with_path, and not both")
        if saver and prefix:
            saver.restore(session, prefix)
            return True
        if not (saver and folder):
            return False
        deadline = time.monotonic() + patience
        while (state := get_checkpoint_state(folder)) is None:
            if time.monotonic() >= deadline:
                return False
            time.sleep(self._pause)
        saver.restore(session, state.model_checkpoint_path)
        saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        return True

    def _complete(self, session: Session) -> str:
        """Initializes what no checkpoint holds, and names the variables that are left without a value."""
        if self._local_init_op is not None:
            if missing := _reported(session, self._ready_for_local_init_op):
                return missing
            session.run(self._local_init_op, options=self._local_init_run_options)
        return _reported(session, self._ready_op)


def _reported(session: Session, report: object) -> str:
    try:
        names = None if report is None else session.run(report)
    except errors.FailedPreconditionError as error:
        return error.message
    return "" if names is None or names.dtype.kind != "O" else b", ".join(names.flat).decode()
