"""Names that other namespaces have too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..... import argsort, is_tensor, sort
from ..... import train as _train
from .....dispatch import graph_of
from .....train import create_global_step, get_global_step, get_or_create_global_step
from ... import structures as nest
from ...layers.arguments import smart_cond, smart_constant_value
from ...train import warm_starts

__all__ = [
    "argsort",
    "create_global_step",
    "get_global_step",
    "get_or_create_global_step",
    "is_tensor",
    "nest",
    "smart_cond",
    "smart_constant_value",
    "sort",
]


def init_from_checkpoint(checkpoint_dir: str, assignment_map: Mapping[str, Any]) -> None:
    warm_starts.init_from_checkpoint(checkpoint_dir, assignment_map)


def list_variables(checkpoint_dir: str) -> list[tuple[str, list[int]]]:
    return _train.list_variables(checkpoint_dir)


def load_checkpoint(filepattern: str) -> Any:
    return _train.load_checkpoint(filepattern)


def get_name_scope() -> str:
    return graph_of().get_name_scope()
