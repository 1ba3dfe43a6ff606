"""Element types."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np

_REF_OFFSET = 100
_FIRST_RECENT_ENUM = 26  # from here on, an older library may lack the dtype
_BY_ENUM: dict[int, DType] = {}
_BY_NAME: dict[str, DType] = {}


class DType:
    """An element type. There is one instance of each, and it equals the NumPy dtype and the name that mean the same."""

    def __init__(self, enum: int, name: str, kind: str, storage: str | None = None) -> None:
        self.enum = self.as_datatype_enum = enum
        self.name = name
        self.is_floating = kind == "float"
        self.is_complex = kind == "complex"
        self.is_integer = kind == "int"
        self.is_unsigned = name.startswith("uint")
        self.is_bool = kind == "bool"
        self.is_quantized = kind == "quantized"
        self.is_opaque = kind == "opaque"
        self._storage = storage or name
        _BY_ENUM[enum] = _BY_NAME[name] = self

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of the NumPy arrays that hold such elements."""
        if self.is_opaque:
            raise TypeError(f"A {self.name} tensor is an opaque handle: it has no NumPy value and no bytes")
        if self.enum >= _FIRST_RECENT_ENUM:
            from .native.bindings import LIBRARY_VERSION, lib  # other dtypes need no library

            # Every value passes here on its way in, and the library aborts on one of a dtype that it does not know.
            if not lib.TF_DataTypeSize(self.enum):
                raise TypeError(f"TensorFlow {LIBRARY_VERSION} has no {self.name} tensors: they need a later release")
        if not hasattr(self._provider(), self._storage):
            raise TypeError(f"{self.name} values need a later release of ml_dtypes")
        return np.dtype(getattr(self._provider(), self._storage))

    def _provider(self) -> Any:
        if hasattr(np, self._storage):
            return np
        import ml_dtypes  # slow to import, so only on demand

        return ml_dtypes

    @functools.cached_property
    def _limits(self) -> Any:
        provider = self._provider()
        return provider.finfo(self.numpy) if self.is_floating or self.is_complex else provider.iinfo(self.numpy)

    @property
    def min(self) -> Any:
        return self._limits.min

    @property
    def max(self) -> Any:
        return self._limits.max

    @property
    def as_numpy_dtype(self) -> Any:
        return self.numpy.type

    @property
    def size(self) -> int:
        """Bytes per element."""
        return self.numpy.itemsize

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return float32 if self is complex64 else float64 if self is complex128 else self

    @property
    def limits(self) -> tuple[int, int]:
        """The range of an image's intensities, without the negative part."""
        return 0, self.max if self.is_integer else 1

    @property
    def is_numpy_compatible(self) -> bool:
        return not self.is_opaque

    def is_compatible_with(self, other: DTypeLike) -> bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> bool:
        try:
            return self is other or (not isinstance(other, DType) and self is as_dtype(other))
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, tuple[int]]:
        return from_enum, (self.enum,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"


DTypeLike: TypeAlias = "DType | np.dtype[Any] | type | str"

float32 = DType(1, "float32", "float")
float64 = DType(2, "float64", "float")
int32 = DType(3, "int32", "int")
uint8 = DType(4, "uint8", "int")
int16 = DType(5, "int16", "int")
int8 = DType(6, "int8", "int")
string = DType(7, "string", "string", "object_")
complex64 = DType(8, "complex64", "complex")
int64 = DType(9, "int64", "int")
bool_ = DType(10, "bool", "bool", "bool_")
qint8 = DType(11, "qint8", "quantized", "int8")
quint8 = DType(12, "quint8", "quantized", "uint8")
qint32 = DType(13, "qint32", "quantized", "int32")
bfloat16 = DType(14, "bfloat16", "float")
qint16 = DType(15, "qint16", "quantized", "int16")
quint16 = DType(16, "quint16", "quantized", "uint16")
uint16 = DType(17, "uint16", "int")
complex128 = DType(18, "complex128", "complex")
float16 = DType(19, "float16", "float")
resource = DType(20, "resource", "opaque")
variant = DType(21, "variant", "opaque")
uint32 = DType(22, "uint32", "int")
uint64 = DType(23, "uint64", "int")
float8_e5m2 = DType(24, "float8_e5m2", "float")
float8_e4m3fn = DType(25, "float8_e4m3fn", "float")
float8_e4m3fnuz = DType(26, "float8_e4m3fnuz", "float")
float8_e4m3b11fnuz = DType(27, "float8_e4m3b11fnuz", "float")
float8_e5m2fnuz = DType(28, "float8_e5m2fnuz", "float")
int4 = DType(29, "int4", "int")
uint4 = DType(30, "uint4", "int")
int2 = DType(31, "int2", "int")
uint2 = DType(32, "uint2", "int")
float4_e2m1fn = DType(33, "float4_e2m1fn", "float")

_BY_NAME.update(float=float32, double=float64, half=float16)
_BY_NUMPY: dict[np.dtype[Any], DType] = {}


def all_dtypes() -> list[DType]:
    return list(_BY_ENUM.values())


def from_enum(enum: int) -> DType:
    """The dtype with this number in TensorFlow's formats. A reference type gives the type that it refers to."""
    dtype = _BY_ENUM.get(enum) or _BY_ENUM.get(enum - _REF_OFFSET)
    if dtype is None:
        raise TypeError(f"{enum} is not the number of a TensorFlow dtype")
    return dtype


def from_numpy(numpy_dtype: np.dtype[Any]) -> DType:
    dtype = _BY_NUMPY.get(numpy_dtype)
    if dtype is None:
        if numpy_dtype.kind in "SUOT":
            return string
        # The official package marks quantized arrays with a single field of that name.
        name = numpy_dtype.names[0] if numpy_dtype.names and len(numpy_dtype.names) == 1 else numpy_dtype.name
        dtype = _BY_NAME.get(name)
        if dtype is None or dtype.is_quantized != bool(numpy_dtype.names):
            raise TypeError(f"TensorFlow has no dtype for NumPy's {numpy_dtype}")
        _BY_NUMPY[numpy_dtype] = dtype
    return dtype


def as_dtype(type_value: Any) -> DType:
    """The DType meant by a DType, a NumPy dtype, a Python type, a name or an enum number."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, str) and (named := _BY_NAME.get(type_value.removesuffix("_ref"))):
        return named
    if type_value is float:
        return float32
    enum = getattr(type_value, "as_datatype_enum", type_value)
    if type(enum) is int:
        return from_enum(enum)
    if isinstance(type_value, np.dtype | type | str):
        numpy_dtype = np.dtype(type_value)
        if numpy_dtype.kind != "O" or type_value in (object, np.object_, "O", "object"):
            return from_numpy(numpy_dtype)
    raise TypeError(f"{type_value!r} is not a dtype")
