"""Gives results the names that TensorFlow 1 gave them, since programs look tensors up by such names as "concat:0"."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

# "a" is the default name. With "a/b" or "a/", the ops are in the scope "a", and the result is "b" there or "a" itself.
# The scopes also keep inner ops from taking the numbers of the program's own, as in "add_1".
_NAMES = {
    **{name: name for name in (
        "concat", "conv2d_transpose", "div", "floordiv", "one_hot", "ones", "ones_like", "range", "split", "stack",
        "transpose", "truediv", "unstack", "zeros", "zeros_like",
    )},
    **{name: f"{name}/" for name in (
        "clip_by_norm", "clip_by_value", "l2_normalize", "random_normal", "random_uniform", "truncated_normal",
    )},
    "batch_normalization": "batchnorm/add_1",
    "boolean_mask": "boolean_mask/GatherV2",
    "depthwise_conv2d": "depthwise",
    "divide": "truediv",
    "dropout": "dropout/mul_1",
    "embedding_lookup": "embedding_lookup/Identity",
    "eye": "eye/diag",
    "group": "group_deps",
    "linspace": "LinSpace/",
    "matmul": "MatMul",
    "multinomial": "multinomial/Multinomial",
    "norm": "norm/Squeeze",
    "normal": "random_normal/",
    "rank": "Rank",
    "shape": "Shape",
    "sigmoid_cross_entropy_with_logits": "logistic_loss/",
    "size": "Size",
    "softmax_cross_entropy_with_logits": "softmax_cross_entropy_with_logits_sg/Reshape_2",
    "softmax_cross_entropy_with_logits_v2": "softmax_cross_entropy_with_logits/Reshape_2",
    "tensordot": "Tensordot/",
    "uniform": "random_uniform/",
}  # fmt: skip


def naming_nodes(find: Callable[[str], Any], package: str) -> Callable[[str], Any]:
    """A namespace's `__getattr__`, from the one that finds its names."""

    def find_named(name: str) -> Any:
        if name not in _NAMES:
            return find(name)
        function = vars(sys.modules[package])[name] = _with_name(find(name), *_NAMES[name].partition("/"))
        return function

    return find_named


def _with_name(function: Callable[..., Any], default: str, slash: str, inner: str) -> Callable[..., Any]:
    from ...dispatch import target_of  # importing the namespace must not load the library

    positional = inspect.getfullargspec(inspect.unwrap(function)).args
    place = positional.index("name") if "name" in positional else sys.maxsize

    def call(args: tuple[Any, ...], kwargs: dict[str, Any], name: str | None) -> Any:
        if len(args) > place:
            return function(*args[:place], name, *args[place + 1 :], **kwargs)
        return function(*args, **{**kwargs, "name": name})

    @functools.wraps(function)
    def named(*args: Any, **kwargs: Any) -> Any:
        name = (args[place] if len(args) > place else kwargs.get("name")) or default
        if not slash:
            return call(args, kwargs, name)
        with target_of([*args, *kwargs.values()]).name_scope(name) as scope:
            return call(args, kwargs, inner or scope or None)

    return named
