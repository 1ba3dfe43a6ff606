"""The everyday functions, which follow `tf.compat.v1`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from peer import official

import tf_cffi

from . import Case

DIALECT = 1
UNARY = """abs acos acosh asin asinh atan atanh ceil conj convert_to_tensor cos cosh digamma erf erfc exp expm1 floor
identity imag is_finite is_inf is_nan lgamma log log1p negative ones_like rank real reciprocal rint round rsqrt shape
sigmoid sign sin sinh size sqrt square squeeze stop_gradient tan tanh transpose zeros_like count_nonzero random_shuffle
reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_logsumexp math.reduce_std math.reduce_variance argmax
argmin cumsum cumprod norm unstack nn.relu nn.relu6 nn.elu nn.selu nn.leaky_relu nn.softplus nn.softsign nn.swish
nn.softmax nn.log_softmax nn.l2_loss nn.l2_normalize nn.top_k"""
BINARY = """add subtract multiply divide div div_no_nan realdiv floordiv floormod pow maximum minimum squared_difference
equal not_equal less less_equal greater greater_equal matmul atan2 complex losses.mean_squared_error
losses.sigmoid_cross_entropy losses.softmax_cross_entropy losses.compute_weighted_loss"""
INITIALIZERS = "zeros ones constant random_normal random_uniform truncated_normal variance_scaling glorot_uniform"


class Inputs:
    """Square float32 values `x`, and what some functions need beside them: placeholders, or tensors."""

    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        values = np.random.default_rng(0).uniform(0.1, 0.9, (side, side)).astype(np.float32)
        self.side, self.shape = side, [side, side]
        self.x, self.row, self.mask = make(values), make(values[0]), make(values > 0.5)
        self.ids, self.labels = make(np.arange(side, dtype=np.int32)), make(np.arange(side)[:, None])
        self.image, self.filter = make(values.reshape(1, side, -1, 4)), make(np.ones((3, 3, 4, 4), np.float32))
        self.sequence, self.taps = make(values.reshape(1, -1, 4)), make(np.ones((3, 4, 4), np.float32))


def named(name: str, arity: int) -> Case:
    return eval(f"lambda tf, i: tf.{name}({', '.join(['i.x'] * arity)})")  # a look-up by name would be timed too


def initializer(name: str) -> Case:
    return lambda tf, i: getattr(tf, f"{name}_initializer")()(i.shape)


ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]
CASES: dict[str, Case] = {
    **{name: named(name, 1) for name in UNARY.split()},
    **{name: named(name, 2) for name in BINARY.split()},
    **{f"{name}_initializer": initializer(name) for name in INITIALIZERS.split()},
    "x * 2": lambda tf, i: i.x * 2,
    "x[1:, 0]": lambda tf, i: i.x[1:, 0],
    "add_n": lambda tf, i: tf.add_n([i.x, i.x, i.x]),
    "boolean_mask": lambda tf, i: tf.boolean_mask(i.x, i.mask),
    "broadcast_to": lambda tf, i: tf.broadcast_to(i.row, i.shape),
    "cast": lambda tf, i: tf.cast(i.x, tf.int32),
    "check_numerics": lambda tf, i: tf.check_numerics(i.x, "x"),
    "clip_by_norm": lambda tf, i: tf.clip_by_norm(i.x, 1.0),
    "clip_by_value": lambda tf, i: tf.clip_by_value(i.x, 0.2, 0.8),
    "concat": lambda tf, i: tf.concat([i.x, i.x], 0),
    "constant": lambda tf, i: tf.constant([1.0, 2.0]),
    "einsum": lambda tf, i: tf.einsum("ij,jk->ik", i.x, i.x),
    "expand_dims": lambda tf, i: tf.expand_dims(i.x, 0),
    "eye": lambda tf, i: tf.eye(i.side),
    "fill": lambda tf, i: tf.fill(i.shape, 3.0),
    "gather": lambda tf, i: tf.gather(i.x, [0, 1]),
    "gather_nd": lambda tf, i: tf.gather_nd(i.x, i.labels),
    "linspace": lambda tf, i: tf.linspace(0.0, 1.0, i.side),
    "logical_and": lambda tf, i: tf.logical_and(i.mask, i.mask),
    "logical_not": lambda tf, i: tf.logical_not(i.mask),
    "logical_or": lambda tf, i: tf.logical_or(i.mask, i.mask),
    "logical_xor": lambda tf, i: tf.logical_xor(i.mask, i.mask),
    "multinomial": lambda tf, i: tf.multinomial(i.x, 2),
    "one_hot": lambda tf, i: tf.one_hot(i.ids, i.side),
    "ones": lambda tf, i: tf.ones(i.shape),
    "pad": lambda tf, i: tf.pad(i.x, [[1, 1], [0, 0]]),
    "random_normal": lambda tf, i: tf.random_normal(i.shape),
    "random_uniform": lambda tf, i: tf.random_uniform(i.shape),
    "range": lambda tf, i: tf.range(i.side),
    "reduce_all": lambda tf, i: tf.reduce_all(i.mask),
    "reduce_any": lambda tf, i: tf.reduce_any(i.mask),
    "reduce_sum(axis)": lambda tf, i: tf.reduce_sum(i.x, 1),
    "reshape": lambda tf, i: tf.reshape(i.x, [-1]),
    "reverse": lambda tf, i: tf.reverse(i.x, [0]),
    "sequence_mask": lambda tf, i: tf.sequence_mask(i.ids, i.side),
    "slice": lambda tf, i: tf.slice(i.x, [1, 1], [2, -1]),
    "split": lambda tf, i: tf.split(i.x, 2),
    "split(sizes)": lambda tf, i: tf.split(i.x, [1, -1]),
    "stack": lambda tf, i: tf.stack([i.x, i.x]),
    "tensordot": lambda tf, i: tf.tensordot(i.x, i.x, 1),
    "tile": lambda tf, i: tf.tile(i.x, [2, 1]),
    "transpose(perm)": lambda tf, i: tf.transpose(i.image, [0, 3, 1, 2]),
    "truncated_normal": lambda tf, i: tf.truncated_normal(i.shape),
    "where": lambda tf, i: tf.where(i.mask, i.x, i.x),
    "where_v2": lambda tf, i: tf.where_v2(i.mask, i.x, 0.0),
    "zeros": lambda tf, i: tf.zeros(i.shape),
    "losses.sparse_softmax_cross_entropy": lambda tf, i: tf.losses.sparse_softmax_cross_entropy(i.ids, i.x),
    "nn.avg_pool": lambda tf, i: tf.nn.avg_pool(i.image, TWOS, TWOS, "SAME"),
    "nn.batch_normalization": lambda tf, i: tf.nn.batch_normalization(i.x, i.row, i.row, i.row, i.row, 1e-3),
    "nn.bias_add": lambda tf, i: tf.nn.bias_add(i.x, i.row),
    "nn.conv1d": lambda tf, i: tf.nn.conv1d(i.sequence, i.taps, 1, "SAME"),
    "nn.conv2d": lambda tf, i: tf.nn.conv2d(i.image, i.filter, ONES, "SAME"),
    "nn.conv2d_transpose": lambda tf, i: tf.nn.conv2d_transpose(i.image, i.filter, [1, i.side, i.side // 4, 4], ONES),
    "nn.depthwise_conv2d": lambda tf, i: tf.nn.depthwise_conv2d(i.image, i.filter, ONES, "SAME"),
    "nn.dropout": lambda tf, i: tf.nn.dropout(i.x, rate=0.5),
    "nn.embedding_lookup": lambda tf, i: tf.nn.embedding_lookup(i.x, i.ids),
    "nn.gelu": lambda tf, i: (tf if tf is tf_cffi else official).nn.gelu(i.x),
    "nn.in_top_k": lambda tf, i: tf.nn.in_top_k(i.x, i.ids, 2),
    "nn.lrn": lambda tf, i: tf.nn.lrn(i.image),
    "nn.max_pool": lambda tf, i: tf.nn.max_pool(i.image, TWOS, TWOS, "SAME"),
    "nn.moments": lambda tf, i: tf.nn.moments(i.x, [0]),
    "nn.nce_loss": lambda tf, i: tf.nn.nce_loss(i.x, i.row, i.labels, i.x, 2, i.side),
    "nn.sampled_softmax_loss": lambda tf, i: tf.nn.sampled_softmax_loss(i.x, i.row, i.labels, i.x, 2, i.side),
    "nn.sigmoid_cross_entropy": lambda tf, i: tf.nn.sigmoid_cross_entropy_with_logits(labels=i.x, logits=i.x),
    "nn.softmax_cross_entropy": lambda tf, i: tf.nn.softmax_cross_entropy_with_logits_v2(labels=i.x, logits=i.x),
    "nn.sparse_cross_entropy": lambda tf, i: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=i.ids, logits=i.x),
}
