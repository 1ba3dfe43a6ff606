"""The C-side arguments of a run, kept from one call to the next so that a repeated run has nothing to set up."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import errors
from .. import buffers, dtypes, shapes
from ..arrays import Array, as_array
from ..buffers import wrong_result
from ..graph.operation import Operation, Output
from ..native.bindings import NULL, Pointer, ffi, lib, new_status, unless_inherited
from ..operands.operand import Operand
from ..tensor import Tensor
from .thread_choice import ThreadChoice

# Up to this size, a result is quicker to copy than to wrap, and a feed quicker to copy than to borrow.
SMALL_BYTES = 32 * 1024
_delete = unless_inherited(lib.TF_DeleteTensor)


def feed_array(edge: Output, value: object, label: str = "", keeps_text: bool = False) -> Array:
    """The value in the edge's dtype."""
    label = label or repr(edge.name)
    if isinstance(value, Operand):
        if not isinstance(value, Tensor):
            raise TypeError(f"The feed for {label} must be a value, not {value!r}")
        if value.dtype is edge.dtype:
            return value.borrowed_array()
    try:
        return as_array(value, edge.dtype, keeps_text)[0]
    except (TypeError, ValueError) as error:
        raise errors.reworded(error, f"Cannot feed {label}: {error}") from None


class Feed:
    """One input. An array of this very `dtype` and `shape` needs no further look."""

    __slots__ = ("c", "dtype", "edge", "label", "shape")

    def __init__(self, edge: Output, label: str, c: Pointer) -> None:
        self.edge, self.label, self.c = edge, label, c
        self.dtype = None if edge.dtype.is_opaque else edge.dtype.numpy
        self.shape: tuple[int, ...] | None = None
        c.dtype = edge.dtype.enum

    def accept_shape(self, array: Array) -> None:
        edge = self.edge
        if not shapes.compatible(edge.static_shape, array.shape):
            raise ValueError(
                f"Cannot feed a value of shape {array.shape} to {self.label}, of shape {edge.static_shape}"
            )
        self.shape = None
        self.c.rank, self.c.size = array.ndim, array.nbytes
        self.c.dims[0 : array.ndim] = array.shape
        self.shape = array.shape


class RunBuffers:
    """Owns a `tfc_frame`, and serves one run at a time. `readers` give each fetch's latest value."""

    __slots__ = ("_arrays", "_fetches", "c", "feed_bytes", "feeds", "on_caller", "readers", "thread_choice")

    def __init__(
        self, feeds: Sequence[Output], labels: Sequence[str], fetches: Sequence[Output], targets: Sequence[Operation]
    ) -> None:
        self._arrays = {
            "feed_edges": ffi.new("TF_Output[]", [edge.native for edge in feeds]),
            "fetch_edges": ffi.new("TF_Output[]", [edge.native for edge in fetches]),
            "targets": ffi.new("TF_Operation*[]", [op.native for op in targets]),
            "feeds": ffi.new("tfc_value[]", len(feeds)),
            "fetches": ffi.new("tfc_value[]", len(fetches)),
            "inputs": ffi.new("TF_Tensor*[]", len(feeds)),
            "outputs": ffi.new("TF_Tensor*[]", len(fetches)),
            "status": new_status(),
        }
        self.c = ffi.new("tfc_frame*", self._arrays)
        self.c.num_feeds, self.c.num_fetches, self.c.num_targets = len(feeds), len(fetches), len(targets)
        self.feeds = [Feed(edge, labels[index], self.c.feeds[index]) for index, edge in enumerate(feeds)]
        self.readers: list[Callable[[], Any]] = [list] * len(fetches)
        self._fetches = fetches
        self.feed_bytes = 0
        self.thread_choice: ThreadChoice | None = None
        self.on_caller = False

    def take_results(self) -> list[Any]:
        """The results of a run that left some as tensors."""
        try:
            return [
                self._take(index, fetch) if fetch.tensor else self.readers[index]()
                for index, fetch in enumerate(self._arrays["fetches"])
            ]
        finally:
            lib.tfc_release_feeds(self.c)

    def _take(self, index: int, fetch: Pointer) -> Any:
        pointer, fetch.tensor = fetch.tensor, NULL
        tensor, dtype = ffi.gc(pointer, _delete), self._fetches[index].dtype
        if fetch.dtype != dtype.enum:
            raise wrong_result(repr(self._fetches[index].name), dtype, fetch.dtype)
        if dtype.is_opaque:
            return Tensor.adopt(tensor)
        array = buffers.view(tensor, dtype, tuple(fetch.dims[0 : fetch.rank]))
        if dtype is dtypes.string:
            return buffers.unwrap_scalar(array)
        if array.nbytes > SMALL_BYTES:
            return array if fetch.exclusive else array.copy()
        # The next result is likely to be of the same shape. The C layer then copies it here and frees the tensor.
        stage = np.array(array)
        self.readers[index] = stage.copy if stage.ndim else functools.partial(stage.__getitem__, ())
        fetch.size, fetch.data = stage.nbytes, ffi.from_buffer(stage)
        return self.readers[index]()
