"""Classify and Regress, the two calls that take `tf.Example`s.

As in TensorFlow Serving, a signature suits a call by its keys. Its method name does not count: TensorFlow 2 saves every
signature as one for Predict.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import errors
from ..core import dtypes
from ..core.arrays import Array
from ..core.native.protos import Message
from ..models.signature import Signature
from .grpc_tensors import STRING_BYTES, require_size

if TYPE_CHECKING:
    from .service import Service
    from .versions import Servable


def serialized(examples: Message, max_bytes: int) -> list[bytes]:
    """The examples of an `Input` message, each joined with the context if there is one."""
    has_context = examples.HasField("example_list_with_context")
    items = (examples.example_list_with_context if has_context else examples.example_list).examples
    context = examples.example_list_with_context.context.SerializeToString()
    require_size(len(items) * (STRING_BYTES + len(context)), max_bytes)
    return [context + item.SerializeToString() for item in items]  # joining two messages merges them


async def classify(
    service: Service, servable: Servable, signature_name: str, examples: list[bytes], timeout: float | None = None
) -> tuple[Array, Array]:
    """The labels (bytes) and the scores, each [examples, classes]. What the model does not give is empty or zero."""
    signature = servable.signature(signature_name)
    wanted = {"classes": dtypes.string, "scores": dtypes.float32}
    keys = wanted.keys() & signature.outputs.keys()
    if not keys or len(signature.outputs) > 2:
        raise _unsuited(signature, "Classify", "the outputs 'classes', 'scores' or both")
    for key in keys:
        if getattr(signature.outputs[key], "dtype", None) is not wanted[key]:
            raise _unsuited(signature, "Classify", f"an output {key!r} of {wanted[key].name}")
    results = await service.scheduler.run(servable, signature, _inputs(signature, "Classify", examples), timeout)
    shapes = {key: np.shape(results[key]) for key in sorted(keys)}
    shape, *others = set(shapes.values())
    if others or len(shape) != 2 or shape[0] != len(examples):
        raise errors.InvalidArgumentError(
            f"Classify needs outputs of one shape [{len(examples)}, classes], not {shapes}"
        )
    return results.get("classes", np.full(shape, b"", object)), results.get("scores", np.zeros(shape, np.float32))


async def regress(
    service: Service, servable: Servable, signature_name: str, examples: list[bytes], timeout: float | None = None
) -> Array:
    """One float32 for each example."""
    signature = servable.signature(signature_name)
    if list(signature.outputs) != ["outputs"] or getattr(signature.outputs["outputs"], "dtype", None) != "float32":
        raise _unsuited(signature, "Regress", "one output, 'outputs', of float32")
    results = await service.scheduler.run(servable, signature, _inputs(signature, "Regress", examples), timeout)
    values, rows = np.asarray(results["outputs"]), len(examples)
    if values.shape not in ((rows,), (rows, 1)):
        raise errors.InvalidArgumentError(
            f"Regress needs an output of the shape [{rows}] or [{rows}, 1], not {list(values.shape)}"
        )
    return values.reshape(rows)


def _inputs(signature: Signature, call: str, examples: list[bytes]) -> dict[str, Array]:
    if list(signature.inputs) != ["inputs"] or getattr(signature.inputs["inputs"], "dtype", None) is not dtypes.string:
        raise _unsuited(signature, call, "one input, 'inputs', of strings")
    if not examples:
        raise errors.InvalidArgumentError("The request has no examples")
    return {"inputs": np.array(examples, object)}


def _unsuited(signature: Signature, call: str, needs: str) -> errors.InvalidArgumentError:
    return errors.InvalidArgumentError(f"{call} needs a signature with {needs}, not {signature!r}")
