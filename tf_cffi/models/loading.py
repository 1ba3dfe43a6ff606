"""Opens a model file as a ready session."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ..core import protos
from ..core.graph import Graph
from ..core.importing import import_into
from ..core.session import Session
from .files import read_model
from .model import Model
from .signature import Signature


def load(path: str | os.PathLike[str], *, tags: Iterable[str] | None = None, **session_options: Any) -> Model:
    stored = read_model(path)
    meta = stored.meta_graphs[0]
    graph = Graph()
    import_into(graph, meta.graph_def)
    session = Session(graph, **{"allow_soft_placement": True, **session_options})
    assets = list(meta.asset_file_def) or [
        protos.AssetFileDef.FromString(item.value) for item in meta.collection_def["saved_model_assets"].any_list.value
    ]
    feeds = {asset.tensor_info.name: os.path.join(stored.assets or "", asset.filename) for asset in assets}
    if stored.variables and os.path.exists(f"{stored.variables}.index"):
        saver = meta.saver_def
        session.run(graph._as_operation(saver.restore_op_name), {**feeds, saver.filename_tensor_name: stored.variables})
    signatures = dict(meta.signature_def)
    init = signatures.pop("__saved_model_init_op", None)
    names = [info.name for info in init.outputs.values()] if init else []
    for key in ("saved_model_main_op", "legacy_init_op", "table_initializer"):
        names = names or list(meta.collection_def[key].node_list.value)
    session.run([graph._as_operation(name) for name in names], feeds)

    def edges(infos: Any) -> dict[str, Any]:
        return {key: graph.get_tensor_by_name(info.name) for key, info in sorted(infos.items())}

    return Model(session, {k: Signature(k, session, edges(s.inputs), edges(s.outputs)) for k, s in signatures.items()})
