"""`tf.bitwise`: operations on the bits of integers."""

from typing import TYPE_CHECKING

from .. import ops
from ..namespaces import missing

__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.bitwise")

bitwise_and = ops.bitwise_and
bitwise_or = ops.bitwise_or
bitwise_xor = ops.bitwise_xor
invert = ops.invert
left_shift = ops.left_shift
right_shift = ops.right_shift
