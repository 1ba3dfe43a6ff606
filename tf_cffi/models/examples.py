"""Makes the serialized `tf.Example` that many exported models take as input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core import dtypes, protos
from ..core.arrays import as_array
from ..core.protos import Message


def encode_example(features: Mapping[str, Any]) -> bytes:
    """Each value is a number or a string, or a list or an array of them, which is flattened.

    Integers and booleans are stored as int64, floats as float32 and text as UTF-8. An empty list suits any type.
    """
    if not isinstance(features, Mapping):
        raise TypeError(f"encode_example takes a dict of features, not {type(features).__name__}")
    example = protos.Example(features={})
    for name, value in features.items():
        if not isinstance(name, str):
            raise TypeError(f"The name of a feature is a str, not {name!r}")
        try:
            _fill(example.features.feature[name], value)
        except (TypeError, ValueError) as error:
            problem = TypeError if isinstance(error, TypeError) else ValueError
            raise problem(f"Cannot encode the feature {name!r}: {error}") from None
    return example.SerializeToString(deterministic=True)


def _fill(feature: Message, value: Any) -> None:
    if isinstance(value, list | tuple) and not value:
        return
    array, dtype = as_array(value)
    values: list[Any]
    if dtype is dtypes.string:
        items, values = feature.bytes_list, [item.encode() if isinstance(item, str) else item for item in array.flat]
    elif dtype.is_floating:
        items, values = feature.float_list, as_array(array, dtypes.float32)[0].ravel().tolist()
    elif array.dtype.kind in "biu":
        items, values = feature.int64_list, (array.view(np.uint8) if array.dtype == bool else array).ravel().tolist()
    else:
        raise TypeError(f"an Example holds integers, floats and strings, not {dtype.name}")
    items.SetInParent()
    items.value.extend(values)
