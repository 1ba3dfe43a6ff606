"""`tf.audio`: reading and writing 16-bit WAV data."""

from typing import TYPE_CHECKING

from .. import ops
from ..namespaces import missing

__all__ = ["decode_wav", "encode_wav"]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.audio")

decode_wav = ops.decode_wav
encode_wav = ops.encode_wav
