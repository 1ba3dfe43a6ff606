"""Named outputs, and the reading of arguments."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike
from .....core.shapes import ShapeLike, as_shape
from .....dispatch import constant_value as _known_array
from .....dispatch import graph_of
from ...layers import arguments

Collections: TypeAlias = str | Iterable[str] | None
VariableCollections: TypeAlias = Sequence[str] | Mapping[str, Sequence[str]] | None


def append_tensor_alias(tensor: Operand, alias: str) -> Operand:
    tensor.aliases = [*getattr(tensor, "aliases", ()), alias.removesuffix("/")]  # type: ignore[attr-defined]
    return tensor


def collect_named_outputs(collections: Collections, alias: str, outputs: Operand) -> Operand:
    """Adds `outputs` to the collections, if there are any, under a name for `convert_collection_to_dict`."""
    if collections:
        keys = [collections] if isinstance(collections, str) else collections
        graph_of(outputs).add_to_collections(keys, append_tensor_alias(outputs, alias))
    return outputs


def get_tensor_aliases(tensor: Operand) -> list[str]:
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def gather_tensors_aliases(tensors: Iterable[Operand]) -> list[str]:
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Operand]:
    graph = graph_of()
    tensors = graph.get_collection(collection)
    if clear_collection:
        graph.clear_collection(collection)
    return collections.OrderedDict((alias, tensor) for tensor in tensors for alias in get_tensor_aliases(tensor))


def get_variable_collections(variables_collections: VariableCollections, name: str) -> Sequence[str] | None:
    return variables_collections.get(name) if isinstance(variables_collections, Mapping) else variables_collections


def constant_value(value_or_tensor_or_var: TensorLike, dtype: object = None) -> Any:
    """The value, or None if only a run can tell."""
    given = value_or_tensor_or_var
    return _known_array(given) if isinstance(given, Operand) else given


def smart_cond(pred: TensorLike, fn1: Callable[[], Any], fn2: Callable[[], Any], name: str | None = None) -> Any:
    return arguments.smart_cond(pred, fn1, fn2, name)


def channel_dimension(shape: ShapeLike, data_format: str, min_rank: int = 1) -> int:
    if len(as_shape(shape) or ()) < min_rank:
        raise ValueError(f"The shape {shape} needs a rank of at least {min_rank}")
    return arguments.known_size(shape, 1 if data_format.startswith("NC") else -1, "The layer")


def last_dimension(shape: ShapeLike, min_rank: int = 1) -> int:
    return channel_dimension(shape, "NHWC", min_rank)


def n_positive_integers(n: int, value: arguments.Sizes) -> tuple[int, ...]:
    return arguments.sizes_of("The value", value, n)


def two_element_tuple(int_or_tuple: arguments.Sizes) -> tuple[int, ...]:
    return n_positive_integers(2, int_or_tuple)


def format_named(layout: str | None) -> str:
    """The `data_format` of `tf.layers` for one such as "NHWC"."""
    if layout not in (None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ValueError(f"data_format must be like NHWC or NCHW, not {layout!r}")
    return "channels_first" if layout and layout.startswith("NC") else "channels_last"
