"""`tf.manip`: an older home of some array functions."""

from ...api import arrays, selection
from . import float_sizes, plain_ops

batch_to_space_nd = plain_ops.batch_to_space_nd
gather_nd = selection.gather_nd
reshape = float_sizes.reshape
reverse = arrays.reverse
roll = arrays.roll
scatter_nd = plain_ops.scatter_nd
space_to_batch_nd = plain_ops.space_to_batch_nd
tile = arrays.tile
