"""Lets a client send n values for an input of the shape [n, 1].

TensorFlow Serving checks no input's shape, and its own examples and clients rely on that.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..models.signature import Signature
from .batching import Arrays

if TYPE_CHECKING:
    from .scheduler import Scheduler
    from .versions import Servable


def as_columns(signature: Signature, inputs: Arrays) -> Arrays:
    """Those of the inputs that lack only a last axis of size 1, with that axis."""
    columns = {}
    for key, array in inputs.items():
        declared = getattr(signature.inputs.get(key), "static_shape", None)
        if declared and declared[-1] == 1 and len(declared) == array.ndim + 1:
            columns[key] = array[..., None]
    return columns


async def predict(
    scheduler: Scheduler, servable: Servable, signature: Signature, inputs: Arrays, timeout: float | None = None
) -> Arrays:
    """As `Scheduler.run`. An output with the shape of an input that gained an axis loses that axis again."""
    if not (columns := as_columns(signature, inputs)):
        return await scheduler.run(servable, signature, inputs, timeout)
    results = await scheduler.run(servable, signature, inputs | columns, timeout)
    widened = {array.shape for array in columns.values()}
    return {key: value[..., 0] if getattr(value, "shape", None) in widened else value for key, value in results.items()}
