"""`tf.audio`: reading and writing 16-bit WAV data."""

from .. import ops

__all__ = ["decode_wav", "encode_wav"]

decode_wav = ops.decode_wav
encode_wav = ops.encode_wav
