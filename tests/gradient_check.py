"""Checks first and second derivatives against finite differences."""

import dataclasses
from collections.abc import Callable

import numpy as np

import tf_cffi as tf


@dataclasses.dataclass
class Case:
    """`function` maps the inputs to one tensor or several. Float and complex inputs are differentiated.

    `second` also checks the gradient of the gradient. `known` lists what the graph is told of the inputs' shapes, in
    turn. `none` holds the positions of the inputs whose gradient must be None.
    """

    function: Callable
    inputs: list
    second: bool = True
    known: tuple = ("shape", "rank", "nothing")
    none: tuple = ()


def case(function, *inputs, **options):
    return Case(function, [np.asarray(value) for value in inputs], **options)


def normal(*shape, dtype=np.float64, seed=0):
    random = np.random.default_rng([seed, *shape])
    values = random.normal(size=shape) + (1j * random.normal(size=shape) if np.dtype(dtype).kind == "c" else 0)
    return np.asarray(values, dtype)


def uniform(low, high, *shape, dtype=np.float64, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).uniform(low, high, shape), dtype)


def spaced(*shape, dtype=np.float64):
    """Shuffled values that lie far apart and away from 0, for ops with kinks."""
    size = int(np.prod(shape))
    return ((np.random.default_rng(size).permutation(size) - size // 2 + 0.5) / 4).reshape(shape).astype(dtype)


STATIC_SHAPES = {"shape": lambda shape: shape, "rank": lambda shape: [None] * len(shape), "nothing": lambda shape: None}


def is_continuous(value):
    return tf.as_dtype(value.dtype).is_floating or tf.as_dtype(value.dtype).is_complex


def projected(values, seed):
    """A real number that depends on every element of the values, and not linearly, so second derivatives matter."""
    total = 0
    for position, value in enumerate(value for value in values if value is not None and is_continuous(value)):
        flat = tf.reshape(value, [-1])
        for turn, part in enumerate([tf.real(flat), tf.imag(flat)] if flat.dtype.is_complex else [flat]):
            part = tf.cast(part, tf.float64)
            weights = tf.sin(tf.cast(tf.range(tf.size(part)), tf.float64) * 1.7 + (seed + 2.3 * position + turn + 1))
            total = tf.reduce_sum(weights * part * (1 + 0.1 * part)) + total
    return total


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def graph_derivatives(case, known):
    """A function from input values to (objective, gradients) for each order, and the types of the ops involved."""
    xs = [tf.placeholder(value.dtype, STATIC_SHAPES[known](value.shape)) for value in case.inputs]
    objective, orders = projected(as_list(case.function(*xs)), 0), []
    for order in range(1 + case.second):
        gradients = tf.gradients(objective, xs)
        assert order or all(gradients[position] is None for position in case.none)
        orders.append((objective, [tf.zeros_like(x) if g is None else g for x, g in zip(xs, gradients, strict=True)]))
        if all(gradient is None for gradient in gradients):
            break
        objective = projected(gradients, 5)
    return xs, orders


def check_directions(case, evaluate):
    """`evaluate(inputs)` gives (objective, gradients) for each order."""
    is_single = any(value.dtype in (np.float32, np.complex64) for value in case.inputs)
    step, tolerance = (4e-3, 2e-2) if is_single else (1e-6, 1e-5)
    at_point = evaluate(case.inputs)
    for position, value in enumerate(case.inputs):
        if not is_continuous(value) or position in case.none:
            continue
        direction = normal(*value.shape, dtype=value.dtype, seed=11 + position)
        ahead, behind = (
            evaluate([*case.inputs[:position], value + sign * step * direction, *case.inputs[position + 1 :]])
            for sign in (1, -1)
        )
        for order, (_, gradients) in enumerate(at_point):
            gradient = np.asarray(gradients[position])
            assert (gradient.shape, gradient.dtype) == (value.shape, value.dtype)
            expected = (ahead[order][0] - behind[order][0]) / (2 * step)
            scale = max(np.linalg.norm(gradient.ravel()), 0.01)
            message = f"derivative {order + 1} for input {position}"
            actual = np.vdot(gradient, direction).real
            np.testing.assert_allclose(
                actual, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=False, err_msg=message
            )


def unoptimized_session():
    """The optimizer takes most of a small graph's time, and could hide a rule's mistake by dropping it."""
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = -1
    return tf.Session(config=config)


def check_in_graph(op_type, case):
    for known in case.known:
        with tf.Graph().as_default() as graph, unoptimized_session() as session:
            xs, orders = graph_derivatives(case, known)
            bodies = [function.node_def for function in graph._functions.values()]
            used = {op.type for op in graph.get_operations()} | {node.op for nodes in bodies for node in nodes}
            assert op_type in used, "the case does not use the op that it is listed for"
            check_directions(
                case, lambda values, xs=xs, orders=orders: session.run(orders, dict(zip(xs, values, strict=True)))
            )
