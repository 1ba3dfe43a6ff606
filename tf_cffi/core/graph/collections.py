"""A graph's collections: lists of anything, by name."""

from __future__ import annotations

import re
import threading
from collections.abc import Hashable, Iterable
from typing import Any


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MODEL_VARIABLES = "model_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    GLOBAL_STEP = "global_step"
    LOSSES = "losses"
    REGULARIZATION_LOSSES = "regularization_losses"
    UPDATE_OPS = "update_ops"
    TRAIN_OP = "train_op"
    METRIC_VARIABLES = "metric_variables"
    CONCATENATED_VARIABLES = "concatenated_variables"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    SUMMARIES = "summaries"
    QUEUE_RUNNERS = "queue_runners"
    SAVERS = "savers"
    SAVEABLE_OBJECTS = "saveable_objects"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"
    RESOURCES = "resources"
    LOCAL_RESOURCES = "local_resources"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    READY_OP = "ready_op"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    SUMMARY_OP = "summary_op"
    EVAL_STEP = "eval_step"
    COND_CONTEXT = "cond_context"
    WHILE_CONTEXT = "while_context"
    VARIABLES = GLOBAL_VARIABLES


class HasCollections:
    """The part of `Graph` that keeps them."""

    lock: threading.RLock
    version: int
    _collected: dict[Any, list[Any]]

    def require_not_finalized(self) -> None:
        raise NotImplementedError

    def add_to_collection(self, name: Hashable, value: object) -> None:
        self.require_not_finalized()
        with self.lock:
            self.collections.setdefault(name, []).append(value)
            self.version += 1

    def add_to_collections(self, names: Iterable[Hashable], value: object) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection(self, name: Hashable, scope: str | None = None) -> list[Any]:
        """A copy of the collection; with `scope`, the items whose names start with a match of that pattern."""
        items = self.collections.get(name, [])
        if scope is None:
            return list(items)
        matches = re.compile(scope).match
        return [item for item in items if hasattr(item, "name") and matches(item.name)]

    def get_collection_ref(self, name: Hashable) -> list[Any]:
        """The collection itself, to be changed in place."""
        with self.lock:
            self.version += 1
            return self.collections.setdefault(name, [])

    def clear_collection(self, name: Hashable) -> None:
        self.require_not_finalized()
        with self.lock:
            self.collections.pop(name, None)
            self.version += 1

    def get_all_collection_keys(self) -> list[Any]:
        return list(self.collections)

    @property
    def collections(self) -> dict[Any, list[Any]]:
        return self._collected
