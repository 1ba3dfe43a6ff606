"""Turns the features of a serialized `Example` into named items."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ..... import SparseTensor, cast, cond, io, map_fn, ops, sparse
from .....core import dtypes
from .....core.dtypes import DTypeLike, as_dtype
from .....core.operands.operand import Operand
from .....core.operands.target import TensorLike

_Features: TypeAlias = Mapping[str, Any]  # tensors and sparse tensors


def _dense(feature: Any, default: TensorLike = None) -> Operand:
    return sparse.to_dense(feature, default) if isinstance(feature, SparseTensor) else feature


def _values(feature: Any) -> Operand:
    return feature.values if isinstance(feature, SparseTensor) else feature


class ItemHandler:
    """Makes one item from the features named `keys`."""

    def __init__(self, keys: str | Sequence[str]) -> None:
        self.keys = [keys] if isinstance(keys, str) else list(keys)

    def tensors_to_item(self, keys_to_tensors: _Features) -> Any:
        raise NotImplementedError


class ItemHandlerCallback(ItemHandler):
    def __init__(self, keys: str | Sequence[str], func: Callable[[_Features], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: _Features) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    """A row of four coordinates for each box."""

    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        super().__init__([prefix + key for key in keys or ("ymin", "xmin", "ymax", "xmax")])
        if len(self.keys) != 4:
            raise ValueError(f"A BoundingBox needs four keys, not {keys!r}")

    def tensors_to_item(self, keys_to_tensors: _Features) -> Operand:
        return ops.pack([_values(keys_to_tensors[key]) for key in self.keys], 1)


class Tensor(ItemHandler):
    """A dense feature, reshaped to `shape` or to the sizes in the features `shape_keys`."""

    def __init__(
        self,
        tensor_key: str,
        shape_keys: str | Sequence[str] | None = None,
        shape: TensorLike = None,
        default_value: TensorLike = 0,
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Give shape or shape_keys, not both")
        super().__init__([tensor_key, *([shape_keys] if isinstance(shape_keys, str) else shape_keys or ())])
        self._shape, self._default = shape, default_value

    def tensors_to_item(self, keys_to_tensors: _Features) -> Operand:
        feature, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = ops.reshape(ops.pack([_dense(size, 0) for size in sizes]), [-1]) if sizes else self._shape
        dense = _dense(feature, self._default)
        return dense if shape is None else ops.reshape(dense, shape)


class Image(ItemHandler):
    """An encoded image or, if the format feature says "raw", the bytes of its pixels."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: TensorLike = None,
        channels: int = 3,
        dtype: DTypeLike = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, as_dtype(dtype)
        self._is_repeated, self._dct_method = repeated, dct_method

    def tensors_to_item(self, keys_to_tensors: _Features) -> Operand:
        contents, kind = (keys_to_tensors[key] for key in self.keys)
        is_raw = ops.logical_or(ops.equal(kind, "raw"), ops.equal(kind, "RAW"))
        if self._is_repeated:
            images: Operand = map_fn(lambda each: self._decoded(each, is_raw), contents, self._dtype)
            return images
        return self._decoded(contents, is_raw)

    def _decoded(self, contents: Operand, is_raw: Operand) -> Operand:
        def unpacked() -> Operand:
            return cast(ops.decode_jpeg(contents, self._channels, dct_method=self._dct_method), self._dtype)  # or a PNG

        pixels: Operand = cond(is_raw, lambda: ops.decode_raw(contents, self._dtype), unpacked)
        if self._shape is not None:
            return ops.reshape(pixels, self._shape)
        pixels.set_shape([None, None, self._channels])
        return pixels


class TFExampleDecoder:
    def __init__(self, keys_to_features: _Features, items_to_handlers: Mapping[str, ItemHandler]) -> None:
        self._features, self._handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._handlers)

    def decode(self, serialized_example: TensorLike, items: Sequence[str] | None = None) -> list[Any]:
        features = io.parse_single_example(serialized_example, self._features)
        handlers = [self._handlers[item] for item in items or self._handlers]
        return [handler.tensors_to_item({key: features[key] for key in handler.keys}) for handler in handlers]
