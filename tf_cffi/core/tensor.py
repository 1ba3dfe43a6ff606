"""Values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import buffers, dtypes
from .arrays import Array, as_array
from .dtypes import DTypeLike
from .native import Pointer, checked, lib, new_buffer
from .operand import Operand, TensorLike
from .protos import Message


class Tensor(Operand):
    """An immutable array in TensorFlow's memory, made from a copy of `value`."""

    __slots__ = ("__weakref__", "_shape", "_tensor", "dtype")
    _home = None

    def __init__(self, value: TensorLike, dtype: DTypeLike | None = None) -> None:
        array, self.dtype = as_array(value, None if dtype is None else dtypes.as_dtype(dtype))
        self._tensor = buffers.new_tensor(array, self.dtype)
        self._shape: tuple[int, ...] = array.shape

    @classmethod
    def _adopt(cls, tensor: Pointer) -> Tensor:
        """Wraps an owned TF_Tensor."""
        self = cls.__new__(cls)
        self._tensor, self.dtype, self._shape = tensor, buffers.dtype_of(tensor), buffers.shape_of(tensor)
        return self

    @classmethod
    def _from_proto(cls, proto: Message) -> Tensor:
        """Decodes a TensorProto, which has many encodings."""
        tensor = buffers.new_tensor(np.zeros(()), dtypes.float64)
        checked(lib.TF_TensorFromProto, new_buffer(proto.SerializeToString()), tensor)
        return cls._adopt(tensor)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the elements; for strings, the sum of their lengths."""
        return sum(map(len, self._view().flat)) if self.dtype is dtypes.string else self.size * self.dtype.size

    def _view(self) -> Array:
        """The tensor's own memory, which the caller must not change or hand out."""
        return buffers.view(self._tensor, self.dtype, self.shape)

    def _copy(self) -> Array:
        return buffers.copy(self._tensor, self.dtype, self.shape)

    def numpy(self) -> Any:
        """A copy of the value: an array, or a scalar at rank 0. Strings are `bytes`."""
        return buffers.unwrap_scalar(self._copy())

    def to_array(self, dtype: DTypeLike) -> Array:
        """A flat copy of the elements, which must be of the given dtype."""
        wanted = dtypes.as_dtype(dtype)
        if wanted is not self.dtype:
            raise TypeError(f"The tensor holds {self.dtype.name}, not {wanted.name}")
        return self._copy().reshape(-1)

    def tobytes(self) -> bytes:
        """The elements' bytes in row-major order. Of strings, only a scalar has them."""
        if self.dtype is not dtypes.string:
            return self._view().tobytes()
        if self.shape:
            raise TypeError("A tensor of several strings has no single run of bytes: use `numpy()`")
        return self.numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("A Tensor is immutable, so it becomes an array only by a copy")
        return np.asarray(self._copy(), dtype)

    def __reduce__(self) -> tuple[type[Tensor], tuple[Array, dtypes.DType]]:
        return Tensor, (self._copy(), self.dtype)

    def __repr__(self) -> str:
        shown = "<opaque>" if self.dtype.is_opaque else np.array2string(self._view(), separator=", ", prefix="Tensor(")
        return f"Tensor({shown}, shape={self.shape}, dtype={self.dtype.name})"
