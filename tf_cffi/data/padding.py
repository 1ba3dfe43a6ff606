"""The shapes and values that `padded_batch` pads with."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ops
from ..core import dtypes, nest, shapes
from ..core.graph.operation import Output
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.specs import TensorSpec
from ..core.tensor import Tensor
from ..dispatch import convert
from .size_limits import MAX_HELD, Late, at_most, integer


def for_each(element_spec: Any, given: Any, label: str) -> tuple[list[Any], list[Any]]:
    """The spec of each tensor of an element, and what is given for it. A single value serves all."""
    specs = nest.flatten(element_spec)
    if not nest.is_nested(given):
        return specs, [given] * len(specs)
    return specs, nest.flatten_like(element_spec, given, f"The elements and {label}")


def padded_sizes(padded: TensorSpec, given: Any) -> TensorLike:
    """The op's input for a shape, in which only a run may know some sizes."""
    dims = given if isinstance(given, list | tuple) else padded.static_shape or ()
    # The kernel does not notice when there is no memory for the batch.
    sizes = [
        at_most(integer(-1 if size is None else size, "A padded size"), MAX_HELD, "A padded size") for size in dims
    ]
    is_late = any(isinstance(size, Late) for size in sizes)
    return Late(lambda *sizes: ops.pack(sizes), *sizes) if is_late else np.array(sizes, np.int64)


def padded_spec(spec: TensorSpec, given: Any) -> TensorSpec:
    """The spec after padding to the given shape, in which None and -1 stand for the longest in the batch."""
    if not isinstance(spec, TensorSpec):
        raise TypeError(f"padded_batch pads only dense tensors, not {spec}: use batch")
    dims = spec.static_shape if given is None else [given] if isinstance(given, int) else given
    if dims is None:
        raise ValueError(f"padded_batch needs padded_shapes for {spec}, whose rank is unknown")
    padded = TensorSpec([None if isinstance(size, Output) or size == -1 else size for size in dims], spec.dtype)
    if spec.static_shape is not None and (
        len(spec.static_shape) != len(dims)
        or any(
            wanted is not None and wanted < (size or 0)
            for size, wanted in zip(spec.static_shape, padded.static_shape or (), strict=True)
        )
    ):
        raise ValueError(f"A tensor of shape {spec.static_shape} cannot be padded to {padded.static_shape}")
    return padded


def padding_value(spec: TensorSpec, given: TensorLike) -> Operand:
    if given is None:
        given = b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy)
    value = convert(given, spec.dtype) if isinstance(given, Operand) else Tensor(given, spec.dtype)
    if not shapes.compatible(value.static_shape, ()):
        raise ValueError(f"A padding value is a scalar, not {value!r}")
    return value
