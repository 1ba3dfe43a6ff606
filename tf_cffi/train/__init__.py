"""Checkpoints."""

from .checkpoints import latest_checkpoint, list_variables, load_checkpoint
from .meta_graphs import export_meta_graph
from .saver import Saver, import_meta_graph

__all__ = ["Saver", "export_meta_graph", "import_meta_graph", "latest_checkpoint", "list_variables", "load_checkpoint"]
