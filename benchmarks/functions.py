"""Times each op function against its official counterpart: added to a graph, and run at once at three sizes.

Usage: python benchmarks/functions.py. It prints each column's geometric mean and its worst rows.
"""

import functools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from peer import official

import tf_cffi

SIDES = (4, 64, 640)
Case = Callable[[Any, Any], Any]

UNARY = """abs acos asin atan ceil cos cosh erf exp expm1 floor identity is_finite is_nan log log1p negative ones_like
rank reciprocal round rsqrt shape sigmoid sign sin sinh size sqrt square squeeze stop_gradient tan tanh transpose
zeros_like count_nonzero
reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_logsumexp argmax argmin cumsum cumprod norm
nn.relu nn.relu6 nn.elu nn.leaky_relu nn.softplus nn.softmax nn.log_softmax nn.l2_loss nn.l2_normalize nn.top_k"""
BINARY = """add subtract multiply divide floordiv floormod pow maximum minimum squared_difference equal not_equal less
less_equal greater greater_equal matmul atan2"""


def named(name: str, arity: int, tf: Any, x: Any) -> Any:
    return functools.reduce(getattr, name.split("."), tf)(*[x] * arity)


CASES: dict[str, Case] = {
    **{name: functools.partial(named, name, 1) for name in UNARY.split()},
    **{name: functools.partial(named, name, 2) for name in BINARY.split()},
    "x * 2": lambda tf, x: x * 2,
    "x[1:, 0]": lambda tf, x: x[1:, 0],
    "cast": lambda tf, x: tf.cast(x, tf.int32),
    "constant": lambda tf, x: tf.constant([1.0, 2.0]),
    "zeros": lambda tf, x: tf.zeros(x.shape),
    "fill": lambda tf, x: tf.fill([2, 2], 3.0),
    "range": lambda tf, x: tf.range(10),
    "reshape": lambda tf, x: tf.reshape(x, [-1]),
    "expand_dims": lambda tf, x: tf.expand_dims(x, 0),
    "concat": lambda tf, x: tf.concat([x, x], 0),
    "stack": lambda tf, x: tf.stack([x, x]),
    "split": lambda tf, x: tf.split(x, 2),
    "tile": lambda tf, x: tf.tile(x, [2, 1]),
    "pad": lambda tf, x: tf.pad(x, [[1, 1], [0, 0]]),
    "gather": lambda tf, x: tf.gather(x, [0, 1]),
    "where": lambda tf, x: tf.where(x > 0.5, x, x),
    "one_hot": lambda tf, x: tf.one_hot([0, 1], 4),
    "einsum": lambda tf, x: tf.einsum("ij,jk->ik", x, x),
    "add_n": lambda tf, x: tf.add_n([x, x, x]),
    "clip_by_value": lambda tf, x: tf.clip_by_value(x, 0.2, 0.8),
    "reduce_sum(axis)": lambda tf, x: tf.reduce_sum(x, 1),
    "random_normal": lambda tf, x: tf.random_normal(x.shape),
    "dropout": lambda tf, x: tf.nn.dropout(x, rate=0.5),
    "moments": lambda tf, x: tf.nn.moments(x, [0]),
    "softmax_cross_entropy": lambda tf, x: tf.nn.softmax_cross_entropy_with_logits_v2(labels=x, logits=x),
    "sigmoid_cross_entropy": lambda tf, x: tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=x),
    "max_pool": lambda tf, x: tf.nn.max_pool(x[None, :, :, None], [1, 2, 2, 1], [1, 2, 2, 1], "SAME"),
}


def ratio(theirs: Callable[[], Any], ours: Callable[[], Any]) -> float:
    """Of the best times of several short rounds, taken in turns."""
    theirs(), ours()
    number = max(1, int(0.002 / timeit.timeit(theirs, number=1)))
    rounds = [[timeit.timeit(call, number=number) for call in (theirs, ours)] for _ in range(7)]
    return min(pair[0] for pair in rounds) / min(pair[1] for pair in rounds)


def in_graph(case: Case) -> float:
    v1 = official.compat.v1
    with v1.Graph().as_default(), tf_cffi.Graph().as_default():
        return ratio(*[functools.partial(case, tf, tf.placeholder(tf.float32, [4, 4])) for tf in (v1, tf_cffi)])


def at_once(side: int, case: Case) -> float:
    value = np.random.default_rng(0).uniform(0.1, 0.9, (side, side)).astype(np.float32)
    with tf_cffi.eager():
        return ratio(*[functools.partial(case, tf, tf.constant(value)) for tf in (official.compat.v1, tf_cffi)])


def main() -> None:
    columns: dict[str, Callable[[Case], float]] = {"in a graph": in_graph}
    columns |= {f"at once, {side} x {side}": functools.partial(at_once, side) for side in SIDES}
    for title, measure in columns.items():
        ratios = {name: measure(case) for name, case in CASES.items()}
        worst = ", ".join(f"{name} {ratios[name]:.2f}" for name in sorted(ratios, key=ratios.__getitem__)[:12])
        below = [sum(value < limit for value in ratios.values()) for limit in (1, 2)]
        print(f"{title}: {statistics.geometric_mean(ratios.values()):.2f}x over {len(ratios)} functions")
        print(f"  {below[0]} below 1x, {below[1]} below 2x. Worst: {worst}", flush=True)


if __name__ == "__main__":
    main()
