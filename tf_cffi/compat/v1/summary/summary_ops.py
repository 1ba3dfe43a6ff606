"""The ops that give serialized Summary messages."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .... import ops
from ....api.casting import cast
from ....core import dtypes
from ....core.graph.defaults import add_to_collection, get_collection, name_scope
from ....core.native import protos
from ....core.native.protos import Message
from ....core.operands.target import TensorLike
from ....dispatch import convert

_SUMMARIES = "summaries"
Keys = Iterable[str] | None


def _clean(name: str) -> str:
    return re.sub(r"[^-/\w.]", "_", name, flags=re.ASCII).lstrip("/")


def _collected(summary: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        add_to_collection(key, summary)
    return summary


def _summary(make: Callable[..., Any], name: str, tensor: TensorLike, keys: Keys, family: str | None) -> Any:
    """The tag is the op's name. A family comes first as well, because TensorBoard groups tags by their beginnings."""
    group = f"{_clean(family)}/" if family else ""
    with name_scope(group + _clean(name), values=[tensor]) as scope:
        tensor = convert(tensor)
        summary = make(group + scope.rstrip("/"), tensor, name=scope)
    if tensor.target.is_eager:
        return summary
    return _collected(summary, [_SUMMARIES] if keys is None else keys)


def scalar(name: str, tensor: TensorLike, collections: Keys = None, family: str | None = None) -> Any:
    return _summary(ops.scalar_summary, name, tensor, collections, family)


def histogram(name: str, values: TensorLike, collections: Keys = None, family: str | None = None) -> Any:
    return _summary(ops.histogram_summary, name, values, collections, family)


def image(
    name: str, tensor: TensorLike, max_outputs: int = 3, collections: Keys = None, family: str | None = None
) -> Any:
    def make(tag: str, images: TensorLike, name: str) -> Any:
        return ops.image_summary(tag, images, max_images=max_outputs, name=name)

    return _summary(make, name, tensor, collections, family)


def audio(
    name: str,
    tensor: TensorLike,
    sample_rate: TensorLike,
    max_outputs: int = 3,
    collections: Keys = None,
    family: str | None = None,
) -> Any:
    def make(tag: str, sounds: TensorLike, name: str) -> Any:
        return ops.audio_summary_v2(tag, sounds, cast(sample_rate, dtypes.float32), max_outputs=max_outputs, name=name)

    return _summary(make, name, tensor, collections, family)


def tensor_summary(
    name: str,
    tensor: TensorLike,
    summary_description: str | None = None,
    collections: Keys = None,
    summary_metadata: Message | None = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Any:
    metadata = protos.SummaryMetadata.FromString(summary_metadata.SerializeToString() if summary_metadata else b"")
    metadata.MergeFrom(protos.SummaryMetadata(summary_description=summary_description, display_name=display_name))

    def make(tag: str, values: TensorLike, name: str) -> Any:
        return ops.tensor_summary_v2(tag, values, metadata.SerializeToString(), name=name)

    return _summary(make, name, tensor, collections, family)


def text(name: str, tensor: TensorLike, collections: Keys = None) -> Any:
    if (tensor := convert(tensor)).dtype != dtypes.string:
        raise ValueError(f"The text summary {name!r} takes strings, not {tensor.dtype.name} values")
    return tensor_summary(name, tensor, None, collections, protos.SummaryMetadata(plugin_data={"plugin_name": "text"}))


def merge(inputs: Sequence[TensorLike], collections: Keys = None, name: str | None = None) -> Any:
    name = name and _clean(name)
    with name_scope(name, "Merge", inputs):
        return _collected(ops.merge_summary(list(inputs), name=name), collections or ())


def merge_all(key: str = _SUMMARIES, scope: str | None = None, name: str | None = None) -> Any:
    """One summary of all those in the collection, or None if it is empty."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None
