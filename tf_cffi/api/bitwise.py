"""`tf.bitwise`: operations on the bits of integers."""

from .. import ops

__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"]

bitwise_and = ops.bitwise_and
bitwise_or = ops.bitwise_or
bitwise_xor = ops.bitwise_xor
invert = ops.invert
left_shift = ops.left_shift
right_shift = ops.right_shift
