"""The graph of a loaded model, and how it was loaded."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..core.graph.graph import Graph
from ..core.native.protos import Message
from ..core.session.session import Session
from ..graphdef import inspection
from .stored_model import StoredModel

if TYPE_CHECKING:
    from ..variables import Variable
    from .model import Model

# The collection of what has to run once the variables are restored.
MAIN_OP = "saved_model_main_op"


class Source:
    """The call that loads a model again, and the versions of the files that it read."""

    def __init__(self, load: Callable[..., Model], stored: StoredModel, options: dict[str, Any]) -> None:
        self.load, self.options = load, options
        # Not the folder that was given, in which a later version or checkpoint may appear.
        prefix = stored.variables if stored.kind == "checkpoint" and stored.path == f"{stored.variables}.meta" else None
        self.path = stored.keras_file or prefix or stored.path
        self.stamps = {path: stamp(path) for path in ([self.path] if stored.keras_file else stored.files)}
        meta_graph = stored.choose(options["tags"])
        self.has_objects = meta_graph.HasField("object_graph_def")
        declared = inspection.asset_files(meta_graph)
        self.assets = [os.path.join(stored.assets, asset.filename) for asset in declared] if stored.assets else []
        self.digest = ""  # of the files, once it is needed
        self.writes = 0  # the session's count when its state was last known to be the stored one


SOURCES: weakref.WeakKeyDictionary[Session, Source] = weakref.WeakKeyDictionary()


def stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class Variables(dict[str, "Variable"]):
    """Lists variables by checkpoint name, and also finds them by their nodes' names, which `tf-cffi show` prints."""

    def __missing__(self, name: object) -> Variable:
        for variable in self.values():
            if name in (variable.op.name, variable.name):
                return variable
        names = [variable.op.name for variable in self.values()]
        listed = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
        raise KeyError(f"The model has no variable {name!r}. It has: {listed or 'none'}")

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None

    def get(self, name: Any, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class LoadedGraph(Graph):
    """Makes its collections and variables when they are first asked for, since serving needs neither."""

    def __init__(self) -> None:
        super().__init__()
        self._stored: tuple[Message, list[str]] | None = None
        self._is_pending = False
        self._stored_variables: dict[str, Variable] = {}

    def defer_collections(self, meta_graph: Message, variable_nodes: list[str]) -> None:
        self._stored, self._is_pending = (meta_graph, variable_nodes), True

    @property
    def collections(self) -> dict[Any, list[Any]]:
        with self.lock:
            if self._is_pending:
                self.stored_variables()
        return super().collections

    def stored_variables(self) -> dict[str, Variable]:
        """The model's variables, by their names in the checkpoint."""
        with self.lock:
            if self._stored is not None:
                from ..checkpoint.collection_defs import adopt_variables

                self._is_pending = False  # first, as filling the collections reads them
                self._stored_variables, self._stored = adopt_variables(self, *self._stored), None
            return Variables(self._stored_variables)
