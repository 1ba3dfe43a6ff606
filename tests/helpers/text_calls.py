"""Strings for generated calls, and ways to compare results that are not plain tensors."""

import functools

import numpy as np

WORDS = "", "a", "a b  c", " Ab,c ", "É<>ß,<>", "\t\n", "x,,y", "😊 ü", b"\xff a", "a\0b"


def texts(draw, shape=None, words=None):
    shape = draw.shape() if shape is None else shape
    chosen = [draw.choice(*words or WORDS) for _ in range(int(np.prod(shape)))]
    return draw.fed(np.array([x.encode() if isinstance(x, str) else x for x in chosen], object).reshape(shape))


def parts(result):
    """The plain tensors in a sparse or ragged result, or in dicts and tuples of such."""
    if isinstance(result, dict):
        return parts([result[key] for key in sorted(result)])
    if isinstance(result, list | tuple):
        return [part for item in result for part in parts(item)]
    if hasattr(result, "nested_row_splits"):
        return [result.flat_values, *result.nested_row_splits]
    return [result.indices, result.values, result.dense_shape] if hasattr(result, "dense_shape") else [result]


def by_parts(tf, function):
    """A function, or the one of that name, which gives the parts of its result."""
    function = functools.reduce(getattr, function.split("."), tf) if isinstance(function, str) else function
    return lambda *arguments, **keywords: parts(function(*arguments, **keywords))
