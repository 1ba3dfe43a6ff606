"""Keeps TensorFlow's graph optimizer from fusing two ops into one that fails or is wrong.

It does not look through an `EnsureShape`, which costs next to nothing.
"""

from __future__ import annotations

import numpy as np

from ... import ops
from ...core.graph.operation import Operation, Output
from ...core.opdefs import traits
from ...core.operands.conversion import operands_in
from ...core.operands.operand import Operand
from ...core.operands.target import TensorLike
from ...dispatch import peek_constant

# The optimizer removes these where they change nothing, or undo each other.
_TRANSPARENT = frozenset({"Identity", "StopGradient", "Snapshot", "Reshape", "Transpose", "Squeeze", "ExpandDims"})


def fence(x: TensorLike, name: str | None = None, rank: int = 4) -> Operand:
    return ops.ensure_shape(x, [None] * rank, name)


def fence_any_rank(x: Operand, name: str | None = None) -> Operand:
    if x.static_shape is None:  # an EnsureShape without a rank is refused once that of its input is known
        return ops.reshape(fence(ops.reshape(x, [-1]), rank=1), ops.shape(x), name)
    return fence(x, name, len(x.static_shape))


def _producer(x: Output) -> Operation:
    while x.op.type in _TRANSPARENT:
        x = x.op.inputs[0]
    return x.op


def _hides_producer(op: Operation) -> bool:
    """Whether this is the edge of a function, branch or loop. The optimizer inlines it, and fuses what then meets."""
    is_argument = op.graph.is_traced and op.type in traits.PLACEHOLDERS
    return is_argument or op.type == "IdentityN" or bool(op.definition.function_attrs)


def runs_only_unfused(images: TensorLike, filter: TensorLike) -> bool:
    """Without oneDNN, a convolution fused with a bias or a normalisation lacks groups.

    With it, a fused one of a single channel fails in a process that has run a depthwise convolution of the same sizes.
    """
    given, taken = (
        x.static_shape if isinstance(x, Operand) else None if operands_in([x]) else np.shape(x)
        for x in (images, filter)
    )
    return not given or not taken or given[-1] is None or given[-1:] != taken[-2:-1] or taken[-2:] == (1, 1)


def before_convolution(images: TensorLike, rank: int = 4) -> TensorLike:
    """With oneDNN, a `Pad` becomes part of the convolution, which then pads neither the batch nor the channels."""
    if not isinstance(images, Output):
        return images
    if (pad := _producer(images)).type not in ("Pad", "PadV2"):
        return fence(images, rank=rank) if _hides_producer(pad) else images
    amounts = peek_constant(pad.inputs[1]) if pad is images.op else None
    is_spatial = amounts is not None and amounts.shape == (rank, 2) and not amounts[[0, -1]].any()
    return images if is_spatial else fence(images, rank=rank)


def before_bias_along_second_axis(value: TensorLike) -> TensorLike:
    """A bias that becomes part of a convolution goes along that one's channels, whatever its own format is."""
    if not isinstance(value, Output):
        return value
    op = _producer(value)
    if op.type not in ("Conv2D", "Conv3D", "DepthwiseConv2dNative") and not _hides_producer(op):
        return value
    return fence_any_rank(value)


def may_be_convolved(value: TensorLike) -> bool:
    """With oneDNN, a convolution and its bias take in a sum that follows them.

    The fused op crashes in concurrent runs, and drops the slope of a leaky ReLU after the sum.
    """
    if not isinstance(value, Output) or (value.static_shape is not None and len(value.static_shape) not in (4, 5)):
        return False
    op = _producer(value)
    return op.type in ("Conv2D", "Conv3D") or _hides_producer(op)
