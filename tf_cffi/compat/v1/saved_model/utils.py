"""Tensors as signatures describe them."""

from __future__ import annotations

from typing import Any

from ....api.sparse_tensor import SparseTensor
from ....core import shapes
from ....core.graph.defaults import get_default_graph
from ....core.graph.graph import Graph
from ....core.native import protos
from ....core.native.protos import Message

_SPARSE_PARTS = ("indices", "values", "dense_shape")


def build_tensor_info(tensor: Any) -> Message:
    info = protos.TensorInfo(dtype=tensor.dtype.enum)
    shapes.fill_proto(info.tensor_shape, shapes.as_shape(tensor.shape))
    if isinstance(tensor, SparseTensor):
        for part in _SPARSE_PARTS:
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = tensor.name
    return info


def get_tensor_from_tensor_info(
    tensor_info: Message, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    def find(name: str) -> Any:
        return (graph or get_default_graph()).get_tensor_by_name(f"{import_scope}/{name}" if import_scope else name)

    if tensor_info.HasField("coo_sparse"):
        return SparseTensor(*[find(getattr(tensor_info.coo_sparse, f"{part}_tensor_name")) for part in _SPARSE_PARTS])
    if not tensor_info.name:
        raise ValueError("The TensorInfo names neither a dense tensor nor a sparse one")
    return find(tensor_info.name)
