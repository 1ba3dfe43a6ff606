"""Profiles a signature on the graph that serves its calls."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...core import nest
from ...core.composite_values import parts_like
from ...core.graph.operation import Output
from ...core.native import protos
from ...core.native.bindings import buffer_bytes, empty_buffer, new_buffer
from ...core.operands.target import TensorLike
from ...core.session.plan import RunSettings
from ...core.session.preparing import prepare
from ...core.session.profile import Profile

if TYPE_CHECKING:
    from ..signature import Signature


class SignatureProfile(Profile):
    rewrites: Counter[str] | None  # how often each applied, or None if the stored graph ran

    def table(self, rows: int = 15) -> str:
        if self.rewrites is None:
            return f"{super().table(rows)}\n\nNo rewrites: the stored graph ran."
        lines = [f"{count:12}  {name}" for name, count in self.rewrites.items()]
        return "\n".join([super().table(rows), "", f"{'places':>12}  rewrite", *lines])

    __str__ = table


def profile_call(signature: Signature, inputs: Mapping[str, TensorLike]) -> SignatureProfile:
    """For inputs that the signature has accepted."""
    feeds: dict[Output, TensorLike] = {}
    for key, value in {**signature.defaults, **inputs}.items():
        edges = signature.inputs[key]
        feeds.update(zip(nest.flatten(edges), parts_like(edges, value, key), strict=True))
    fetches, optimizer = [*nest.flatten(signature.outputs), *signature.targets], signature.optimizer
    runner = optimizer.prepare if optimizer else functools.partial(prepare, signature.session.connection)
    options, report = new_buffer(protos.RunOptions(trace_level="FULL_TRACE").SerializeToString()), empty_buffer()
    results = runner(fetches, list(feeds), [edge.name for edge in feeds])(feeds.values(), RunSettings(options, report))
    outputs = nest.pack(signature.outputs, results[: len(results) - len(signature.targets)])
    profile = SignatureProfile(protos.RunMetadata.FromString(buffer_bytes(report)), outputs)
    profile.rewrites = optimizer.rewrites(fetches, feeds) if optimizer else None
    return profile
