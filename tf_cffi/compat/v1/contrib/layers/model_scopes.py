"""The variable scope that each of these layers opens."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .....api.variable_scopes import VariableScope, variable_scope
from .....core.graph.collections import GraphKeys
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....variables import Variable
from ...layers.layer import Scope, Transform
from .utils import Collections, VariableCollections, collect_named_outputs, get_variable_collections

_NAMES = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}


@dataclasses.dataclass
class ModelScope:
    variables: VariableScope
    outputs_collections: Collections

    @property
    def placement(self) -> dict[str, Any]:
        """What puts a `tf.layers` layer in this scope."""
        return {"name": self.variables.name, "_scope": self.variables}

    def output(
        self,
        x: Operand,
        activation_fn: Transform = None,
        normalizer_fn: Callable[..., Operand] | None = None,
        normalizer_params: Mapping[str, Any] | None = None,
    ) -> Operand:
        x = x if normalizer_fn is None else normalizer_fn(x, **normalizer_params or {})
        x = x if activation_fn is None else activation_fn(x)
        return collect_named_outputs(self.outputs_collections, self.variables.name, x)


@contextlib.contextmanager
def model_scope(
    scope: Scope,
    default_name: str,
    inputs: TensorLike,
    reuse: Any = None,
    variables_collections: VariableCollections = None,
    outputs_collections: Collections = None,
) -> Iterator[ModelScope]:
    """Variables made here are model variables, and get the names that these layers have for kernels and biases."""

    def getter(get: Callable[..., Variable], name: str, *args: Any, **kwargs: Any) -> Variable:
        stem, slash, role = name.rpartition("/")
        role, keys = _NAMES.get(role, role), list(kwargs.pop("collections", None) or ())
        if stem == opened.name:
            keys += (
                get_variable_collections(
                    variables_collections, role.replace("depthwise_", "").replace("pointwise_", "")
                )
                or ()
            )
        keys = list(dict.fromkeys([*keys, GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]))
        return get(stem + slash + role, *args, collections=keys, **kwargs)

    with variable_scope(scope, default_name, [inputs], reuse=reuse, custom_getter=getter) as opened:
        yield ModelScope(opened, outputs_collections)
