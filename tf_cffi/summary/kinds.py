"""The kinds of summary. Each checks its data, and turns it into the tensor that a TensorBoard plugin expects."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..api.callbacks import numpy_function
from ..core import dtypes
from ..core.arrays import Array, as_array
from ..core.native import protos
from ..core.opdefs.attrs import fill_tensor
from ..core.operands import scopes
from ..core.operands.conversion import operands_in
from ..core.operands.target import TensorLike
from ..core.tensor import Tensor, eager
from ..dispatch import constant, convert, graph_of
from ..image import convert_image_dtype
from . import writers

_BUCKETS = 30


def _summarize(
    plugin: str,
    encode: Callable[..., Array],
    name: str,
    inputs: list[TensorLike],
    step: TensorLike,
    description: str | None,
) -> Any:
    """Writes `encode(*inputs)` now, or gives an op that does so if the step or an input has no value yet."""
    writer, default_step = writers.default.get() or (None, None)
    step = default_step if step is None else step
    operands = operands_in([step, *inputs])
    is_later = scopes.body.get() is not None or not all(operand.target.is_eager for operand in operands)
    if writer is None:
        return constant(False, near=operands) if is_later else Tensor(False)
    if step is None:
        raise ValueError(f"The summary {name!r} has no step: pass `step`, here or to the writer's `as_default`")
    tag = (scopes.of(graph_of(*operands)).prefix if is_later else scopes.given_prefix.get()) + name

    def write(step: Array, *arrays: Array) -> bool:
        if step.ndim or step.dtype.kind not in "iu":
            raise ValueError(f"The step of the summary {tag!r} must be a whole number, not {step!r}")
        event = protos.Event(step=int(step))
        value = event.summary.value.add(tag=tag)
        value.metadata.plugin_data.plugin_name = plugin
        value.metadata.summary_description = description or ""
        try:
            fill_tensor(value.tensor, *as_array(encode(*arrays)))
        except ValueError as error:
            raise ValueError(f"The summary {tag!r}: {error}") from None
        writer.file.add(event)
        return True

    if not is_later:
        return Tensor(write(*[as_array(value)[0] for value in (step, *inputs)]))
    tensors = [convert(value, near=operands) for value in (step, *inputs)]
    written = numpy_function(lambda *values: write(*[as_array(value)[0] for value in values]), tensors, dtypes.bool_)
    written.set_shape(())
    return written


def _one_number(data: Array) -> Array:
    if data.ndim or data.dtype.kind == "O":
        raise ValueError(f"a scalar summary takes one number, not {data.dtype} values of the shape {data.shape}")
    return data.astype(np.float32)


def scalar(name: str, data: TensorLike, step: TensorLike = None, description: str | None = None) -> Any:
    """Records one number. The result is true if there was a default writer to take it."""
    return _summarize("scalars", _one_number, name, [data], step, description)


def _buckets(data: Array, count: Array) -> Array:
    """A row for each bucket, with its left edge, its right edge and how many of the finite values it holds."""
    rows = np.zeros((max(operator.index(count), 0), 3))
    values = data.ravel()
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        values = values[np.isfinite(values)]
    if not (values.size and rows.size):
        return rows
    low, high = float(values.min()), float(values.max())
    edges = np.linspace(low, high, len(rows) + 1)
    rows[:, 0], rows[:, 1] = edges[:-1], edges[1:]
    if low == high:
        rows[-1, 2] = values.size
        return rows
    places = np.subtract(values, low, dtype=np.float64)
    places /= (high - low) / len(rows)
    counts = np.bincount(places.astype(np.intp), minlength=len(rows))
    rows[:, 2] = counts[: len(rows)]
    rows[-1, 2] += counts[len(rows) :].sum()  # the last bucket includes its right edge
    return rows


def histogram(
    name: str, data: TensorLike, step: TensorLike = None, buckets: TensorLike = None, description: str | None = None
) -> Any:
    """Records how the finite values of `data` spread over buckets of equal width, of which there are 30 by default."""
    return _summarize("histograms", _buckets, name, [data, _BUCKETS if buckets is None else buckets], step, description)


def _pictures(data: Array, most: Array) -> Array:
    """The width and the height, and then each image as a PNG file."""
    if data.ndim != 4:
        raise ValueError(f"images have the shape [count, height, width, channels], not {data.shape}")
    if most < 0:
        raise ValueError(f"max_outputs cannot be {most}")
    with eager():
        images = convert_image_dtype(data[:most], dtypes.uint8, saturate=True)
        files = [ops.encode_png(image).numpy() for image in images]
    return np.array([b"%d" % data.shape[2], b"%d" % data.shape[1], *files], object)


def image(
    name: str, data: TensorLike, step: TensorLike = None, max_outputs: TensorLike = 3, description: str | None = None
) -> Any:
    """Records the first images of a batch. Floats go from 0 to 1, and are clipped to that."""
    return _summarize("images", _pictures, name, [data, max_outputs], step, description)


def _strings(data: Array) -> Array:
    if data.dtype.kind != "O":
        raise TypeError(f"A text summary takes strings, not {data.dtype} values")
    return data


def text(name: str, data: TensorLike, step: TensorLike = None, description: str | None = None) -> Any:
    """Records strings, which TensorBoard shows as Markdown, or as a table if there are several."""
    return _summarize("text", _strings, name, [data], step, description)
