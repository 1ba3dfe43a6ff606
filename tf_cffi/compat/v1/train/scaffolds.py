"""The ops that start a training session, and the ways to start one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .... import group
from ....api.variables import (
    global_variables,
    global_variables_initializer,
    local_variables_initializer,
    tables_initializer,
)
from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import get_default_graph
from ....core.graph.operation import Operation
from ....core.native.protos import Message
from ....core.session.session import Session
from .. import summary
from ..variable_lists import report_uninitialized_variables
from .savers import Saver
from .session_managers import SessionManager


def _local_initializer() -> Operation | None:
    return group(local_variables_initializer(), tables_initializer())


# For each part, the collection that may hold it and how it is made otherwise.
_PARTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "init_op": (GraphKeys.INIT_OP, global_variables_initializer),
    "ready_op": (GraphKeys.READY_OP, report_uninitialized_variables),
    "ready_for_local_init_op": (
        GraphKeys.READY_FOR_LOCAL_INIT_OP,
        lambda: report_uninitialized_variables(global_variables()),
    ),
    "local_init_op": (GraphKeys.LOCAL_INIT_OP, _local_initializer),
    "summary_op": (GraphKeys.SUMMARY_OP, lambda: summary.merge_all()),
    "saver": (GraphKeys.SAVERS, lambda: Saver(allow_empty=True)),
}


def default_part(name: str) -> Any:
    return Scaffold.get_or_default(name, *_PARTS[name])


class Scaffold:
    """`finalize` supplies the parts that are not given. `init_fn(scaffold, session)` runs after `init_op`."""

    def __init__(
        self,
        init_op: object = None,
        init_feed_dict: Mapping[Any, object] | None = None,
        init_fn: Callable[[Scaffold, Session], object] | None = None,
        ready_op: object = None,
        ready_for_local_init_op: object = None,
        local_init_op: object = None,
        summary_op: object = None,
        saver: Saver | None = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold is a Scaffold, not {copy_from_scaffold!r}")
        self.init_op, self.init_feed_dict, self._user_init_fn = init_op, init_feed_dict, init_fn
        self.ready_op, self.ready_for_local_init_op = ready_op, ready_for_local_init_op
        self.local_init_op, self.summary_op, self.saver = local_init_op, summary_op, saver
        for name in [*vars(self)] if copy_from_scaffold else ():
            if getattr(self, name) is None:
                setattr(self, name, getattr(copy_from_scaffold, name))

    @property
    def init_fn(self) -> Callable[[Session], object] | None:
        given = self._user_init_fn
        return None if given is None else lambda session: given(self, session)

    def finalize(self) -> Scaffold:
        """Also finalizes the default graph."""
        for name in _PARTS:
            if getattr(self, name) is None:
                setattr(self, name, default_part(name))
        if self.saver:
            self.saver.build()
        get_default_graph().finalize()
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        """The one item of a collection, which gets a new one if it is empty."""
        graph = get_default_graph()
        found = graph.get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(f"The collection {collection_key!r} has {len(found)} items: pass one as {arg_name}")
        if found:
            return found[0]
        if (made := default_constructor()) is not None:
            graph.add_to_collection(collection_key, made)
        return made

    default_local_init_op = staticmethod(_local_initializer)


def _manager_for(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op)


class SessionCreator:
    def create_session(self) -> Session:
        raise NotImplementedError(f"{type(self).__name__} has to override create_session")


class ChiefSessionCreator(SessionCreator):
    """Restores the variables, or initializes them."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Message = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._folder, self._prefix = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold
        return _manager_for(scaffold).prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            self._folder,
            self._prefix,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    """Waits for the chief."""

    def __init__(
        self, scaffold: Scaffold | None = None, master: str = "", config: Message = None, max_wait_secs: float = 1800
    ) -> None:
        self._scaffold, self._arguments = scaffold or Scaffold(), (master, config, max_wait_secs)

    def create_session(self) -> Session:
        return _manager_for(self._scaffold).wait_for_session(*self._arguments)
