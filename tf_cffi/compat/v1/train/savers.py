"""The Saver with TensorFlow 1's paths and errors, and the import of a graph with its queue runners."""

from __future__ import annotations

import os
from typing import Any

from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import GraphKeys
from ....core.native.paths import PathLike
from ....core.native.protos import Message
from ....core.operands.target import TensorLike
from ....train import saver


def _unwrapped(session: Any) -> Any:
    return session.raw_session() if hasattr(session, "raw_session") else session


class Saver(saver.Saver):
    """Also takes a monitored session."""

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

    @property
    def last_checkpoints(self) -> list[str]:
        return super().last_checkpoints if self.saver_def.max_to_keep else []


def import_meta_graph(
    meta_graph_or_file: PathLike | Message, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> Saver | None:
    with (kwargs.get("graph") or get_default_graph()).as_default() as graph:
        found = saver.import_meta_graph(meta_graph_or_file, clear_devices, import_scope, **kwargs)
        if runners := graph.collections.get(GraphKeys.QUEUE_RUNNERS):
            from .queue_runner import QueueRunner

            runners[:] = [QueueRunner.from_proto(item) if isinstance(item, bytes) else item for item in runners]
        if found:
            return Saver.from_proto(found.saver_def)
        return Saver() if graph.get_collection(GraphKeys.GLOBAL_VARIABLES, import_scope) else None
