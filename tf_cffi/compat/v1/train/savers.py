"""The Saver with TensorFlow 1's paths and errors, and the import of a graph with its queue runners."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import get_default_graph
from ....core.native.paths import PathLike
from ....core.native.protos import Message
from ....core.operands.target import TensorLike
from ....train import meta_graphs, saver
from .name_clashes import beside_present_ops


def _unwrapped(session: Any) -> Any:
    return session.raw_session() if hasattr(session, "raw_session") else session


def _for_old_releases(export: Callable[..., Message], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Message:
    """TensorFlow 1 refuses the attributes that ops have gained since, so those at their defaults are left out."""
    return export(**inspect.signature(export).bind(*args, **kwargs).arguments | {"strip_default_attrs": True})


@functools.wraps(meta_graphs.export_meta_graph)
def export_meta_graph(*args: Any, **kwargs: Any) -> Message:
    return _for_old_releases(meta_graphs.export_meta_graph, args, kwargs)


class Saver(saver.Saver):
    """Also takes a monitored session, and a prefix that ends in "/"."""

    _unfit_names = (".", "..")

    def save(
        self,
        sess: Any,
        save_path: PathLike,
        global_step: TensorLike | None = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str:
        """Gives the prefix in the form of `save_path`, so a relative one stays relative."""
        options = meta_graph_suffix, write_meta_graph, write_state, strip_default_attrs, save_debug_info
        step = int(global_step) if isinstance(global_step, float) else global_step
        prefix = super().save(_unwrapped(sess), save_path, step, latest_filename, *options)
        if prefix:
            return os.path.join(os.path.dirname(os.fsdecode(save_path)), os.path.basename(prefix))
        if write_meta_graph:  # there are no variables
            self.export_meta_graph(f"{os.fsdecode(save_path)}.{meta_graph_suffix}")
        return prefix

    def restore(self, sess: Any, save_path: PathLike) -> None:
        try:
            super().restore(_unwrapped(sess), save_path)
        except FileNotFoundError:
            raise ValueError(f"The passed save_path is not a valid checkpoint: {os.fsdecode(save_path)}") from None

    def export_meta_graph(self, *args: Any, **kwargs: Any) -> Message:
        return _for_old_releases(super().export_meta_graph, args, kwargs)

    @property
    def last_checkpoints(self) -> list[str]:
        return super().last_checkpoints if self.saver_def.max_to_keep else []


def import_meta_graph(
    meta_graph_or_file: PathLike | Message, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> Saver | None:
    with (kwargs.get("graph") or get_default_graph()).as_default() as graph:
        meta_graph = saver.as_meta_graph(meta_graph_or_file)
        if not import_scope:
            meta_graph = beside_present_ops(meta_graph, graph)
        found = saver.import_meta_graph(meta_graph, clear_devices, import_scope, **kwargs)
        if runners := graph.collections.get(GraphKeys.QUEUE_RUNNERS):
            from .queue_runner import QueueRunner

            runners[:] = [QueueRunner.from_proto(item) if isinstance(item, bytes) else item for item in runners]
        if found:
            return Saver.from_proto(found.saver_def)
        return Saver() if graph.get_collection(GraphKeys.GLOBAL_VARIABLES, import_scope) else None
