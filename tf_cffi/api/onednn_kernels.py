"""Large ops on oneDNN's kernels. TensorFlow picks those for a graph, but not for an op that runs at once.

They are several times as quick as the plain kernels, but take up to 50 microseconds to start.
"""

from __future__ import annotations

import functools
import math
import operator

from ..core import dtypes
from ..core.native.bindings import uses_onednn
from ..core.opdefs.definitions import Call, op_def
from ..core.operands import scopes
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER, Tensor
from ..dispatch import target_of
from .arguments import are_ints

# By rank. For volumes the two kernels treat NaN differently, so the size must not choose between them.
_LEAST_ELEMENTS = {4: 2**16, 5: 1}
_LEAST_TRANSPOSED = 2**16
_is_available = functools.cache(uses_onednn)


@functools.lru_cache(maxsize=64)
def _calls(sizes: tuple[int, ...], steps: tuple[int, ...], mode: str) -> tuple[Call, Call]:
    """The call as tapes see it, and as it is run."""
    op_type, attrs = "MaxPool" if len(sizes) == 4 else "MaxPool3D", {"ksize": sizes, "strides": steps, "padding": mode}
    native = Call(op_def(f"_MklNative{op_type}"), [dtypes.float32], None, attrs | {"_kernel": "MklNameChangeOp"})
    return Call(op_def(op_type), [dtypes.float32], None, attrs), native


def _runs_at_once(x: Tensor) -> bool:
    return bool(_is_available() and EAGER.only_device and target_of((x,)) is EAGER)


def max_pool(batch: TensorLike, sizes: tuple[int, ...], steps: tuple[int, ...], mode: str) -> Tensor | None:
    """The pooled batch, which has its channels last, or None if this kernel does not suit."""
    if not isinstance(batch, Tensor) or batch.dtype is not dtypes.float32 or mode == "EXPLICIT":
        return None
    shape = batch.static_shape
    if len(shape) != len(sizes) or math.prod(shape) < _LEAST_ELEMENTS[len(sizes)]:
        return None
    is_spatial = sizes[0] == sizes[-1] == steps[0] == steps[-1] == 1 and all(map(operator.le, sizes, shape))
    if not (is_spatial and _runs_at_once(batch)):
        return None
    plain, native = _calls(sizes, steps, mode)
    maxima: Tensor = EAGER.apply(native, [batch], None)[0]
    scopes.record(plain, [batch], (maxima,))
    return maxima


@functools.cache
def _transpose_calls() -> tuple[Call, Call]:
    inputs = [dtypes.float32, dtypes.int32]
    native = Call(op_def("_MklTranspose"), inputs, None, {"_kernel": "MklNameChangeOp"})
    return Call(op_def("Transpose"), inputs, None, {}), native


def transpose(x: TensorLike, perm: TensorLike) -> Tensor | None:
    """The transposed tensor, or None if this kernel does not suit."""
    if type(x) is not Tensor or x.dtype is not dtypes.float32 or math.prod(x.static_shape) < _LEAST_TRANSPOSED:
        return None
    rank = len(x.static_shape)
    if not (rank <= 5 and are_ints(perm) and sorted(perm) == [*range(rank)] and _runs_at_once(x)):
        return None
    (plain, native), inputs = _transpose_calls(), [x, Tensor(perm)]
    result: Tensor = EAGER.apply(native, inputs, None)[0]
    scopes.record(plain, inputs, (result,))
    return result
