"""TensorFlow Serving's protocol buffers, in the private pool that has TensorFlow's."""

from __future__ import annotations

import binascii
from typing import Any

from ..core.native import protos
from .schemas import FILE_DESCRIPTORS

for _file in FILE_DESCRIPTORS:
    protos.POOL.AddSerializedFile(binascii.a2b_base64(_file))


def __getattr__(name: str) -> Any:
    """The class of the message `tensorflow.serving.<name>`, such as `messages.PredictRequest`."""
    message_class = globals()[name] = getattr(protos, f"serving.{name}")
    return message_class
