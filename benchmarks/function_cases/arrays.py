"""Sorting, rearranging, scattering and counting, special functions, random numbers and bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import Case
from .basics import named

UNARY = """sort argsort math.angle math.bessel_i0 math.bessel_i0e math.bessel_i1 math.bessel_i1e math.erfcinv
math.erfinv math.ndtri math.lbeta math.log_sigmoid math.reciprocal_no_nan math.reduce_euclidean_norm math.softsign
math.zero_fraction math.cumulative_logsumexp"""
BINARY = """truncatediv truncatemod math.igamma math.igammac math.multiply_no_nan math.nextafter math.xdivy math.xlogy
math.xlog1py"""
KINDS = ("sum", "mean", "prod", "max", "min")


class Inputs:
    """Square float32 values `x`, as many `numbers` below `side`, and an id for each row."""

    def __init__(self, make: Callable[[Any], Any], side: int) -> None:
        random = np.random.default_rng(0)
        values = random.uniform(0.1, 0.9, (side, side)).astype(np.float32)
        order = random.permutation(side).astype(np.int32)
        self.side, self.shape, self.sizes = side, [side, side], make(np.array([side, side], np.int32))
        self.x, self.row, self.sorted = make(values), make(values[0]), make(np.sort(values))
        self.image, self.blocks = make(values.reshape(1, side, side, 1)), make(values.reshape(4, side // 2, -1, 1))
        self.numbers = make(random.integers(0, side, side * side, np.int32))
        self.order, self.places = make(order), make(order[:, None])
        self.ids, self.counts = make(np.sort(order) // 2), make(order % 3)


def called(name: str, arguments: str) -> tuple[str, Case]:
    return name, eval(f"lambda tf, i: tf.{name}({arguments})")


CASES: dict[str, Case] = {
    **{name: named(name, 1) for name in UNARY.split()},
    **{name: named(name, 2) for name in BINARY.split()},
    **dict(called(f"math.segment_{kind}", "i.x, i.ids") for kind in KINDS),
    **dict(called(f"math.unsorted_segment_{kind}", "i.x, i.ids, i.side") for kind in (*KINDS, "sqrt_n")),
    **dict(
        called(f"tensor_scatter_nd_{kind}", "i.x, i.places, i.x") for kind in ("add", "sub", "max", "min", "update")
    ),
    **dict(
        called(f"bitwise.{name}", "i.numbers, i.numbers")
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
    ),
    **dict(called(f"random.stateless_{kind}", "i.shape, [1, 2]") for kind in ("normal", "truncated_normal", "uniform")),
    "bitwise.invert": lambda tf, i: tf.bitwise.invert(i.numbers),
    "sort along columns": lambda tf, i: tf.sort(i.x, 0),
    "searchsorted": lambda tf, i: tf.searchsorted(i.sorted, i.x),
    "unique": lambda tf, i: tf.unique(i.numbers),
    "unique_with_counts": lambda tf, i: tf.unique_with_counts(i.numbers),
    "repeat": lambda tf, i: tf.repeat(i.x, 2, 0),
    "repeat flat": lambda tf, i: tf.repeat(i.x, 2),
    "repeat by counts": lambda tf, i: tf.repeat(i.x, i.counts, 0),
    "repeat columns by counts": lambda tf, i: tf.repeat(i.x, i.counts, 1),
    "meshgrid": lambda tf, i: tf.meshgrid(i.row, i.row),
    "roll": lambda tf, i: tf.roll(i.x, 1, 1),
    "reverse_sequence": lambda tf, i: tf.reverse_sequence(i.x, i.order, 1),
    "space_to_batch": lambda tf, i: tf.space_to_batch(i.image, [2, 2], [[0, 0], [0, 0]]),
    "batch_to_space": lambda tf, i: tf.batch_to_space(i.blocks, [2, 2], [[0, 0], [0, 0]]),
    "strided_slice": lambda tf, i: tf.strided_slice(i.x, [0, 1], i.shape, [2, 1]),
    "identity_n": lambda tf, i: tf.identity_n([i.x, i.row]),
    "shape_n": lambda tf, i: tf.shape_n([i.x, i.row]),
    "broadcast_dynamic_shape": lambda tf, i: tf.broadcast_dynamic_shape(i.sizes, i.sizes),
    "unravel_index": lambda tf, i: tf.unravel_index(i.numbers, i.sizes),
    "scatter_nd": lambda tf, i: tf.scatter_nd(i.places, i.x, i.shape),
    "dynamic_partition": lambda tf, i: tf.dynamic_partition(i.x, i.counts, 3),
    "dynamic_stitch": lambda tf, i: tf.dynamic_stitch([i.order], [i.x]),
    "bitcast": lambda tf, i: tf.bitcast(i.x, tf.int32),
    "saturate_cast": lambda tf, i: tf.saturate_cast(i.x, tf.uint8),
    "scalar_mul": lambda tf, i: tf.scalar_mul(2.0, i.x),
    "histogram_fixed_width": lambda tf, i: tf.histogram_fixed_width(i.x, [0.0, 1.0]),
    "math.accumulate_n": lambda tf, i: tf.math.accumulate_n([i.x, i.x, i.x]),
    "math.betainc": lambda tf, i: tf.math.betainc(i.x, i.x, i.x),
    "math.polygamma": lambda tf, i: tf.math.polygamma(1.0, i.x),
    "math.zeta": lambda tf, i: tf.math.zeta(2.0, i.x),
    "math.polyval": lambda tf, i: tf.math.polyval([1.0, 2.0, 3.0], i.x),
    "math.bincount": lambda tf, i: tf.math.bincount(i.numbers),
    "math.confusion_matrix": lambda tf, i: tf.math.confusion_matrix(i.numbers, i.numbers),
    "math.invert_permutation": lambda tf, i: tf.math.invert_permutation(i.order),
    "random.gamma": lambda tf, i: tf.random.gamma([i.side], i.row),
    "random.poisson": lambda tf, i: tf.random.poisson([i.side], i.row),
    "random.stateless_categorical": lambda tf, i: tf.random.stateless_categorical(i.x, 4, [1, 2]),
    "random.uniform_candidate_sampler": lambda tf, i: tf.random.uniform_candidate_sampler([[1]], 1, i.side, False, 999),
}
