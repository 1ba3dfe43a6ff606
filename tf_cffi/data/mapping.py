"""The methods of `Dataset` that transform or select elements with a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..core import dtypes, nest, shapes
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..dispatch import convert
from . import size_limits
from .elements import (
    ElementFunction,
)
from .size_limits import AUTOTUNE, integer

if TYPE_CHECKING:
    from .datasets import Dataset


def map(
    self: Dataset,
    map_func: Callable[..., Any],
    num_parallel_calls: TensorLike | None = None,
    deterministic: bool | None = None,
    synchronous: bool | None = None,
    use_unbounded_threadpool: bool = False,
    name: str | None = None,
) -> Dataset:
    """The results of `map_func`, which gets a tuple's items as separate arguments.

    Parallel calls keep the order of the elements, unless `deterministic` is False. `synchronous` rules them out.
    """
    if synchronous and num_parallel_calls is not None:
        raise ValueError("A synchronous map cannot have num_parallel_calls")
    function = ElementFunction(map_func, self.element_spec, "map")
    calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    calls = integer(calls, "num_parallel_calls", 1, AUTOTUNE)
    if synchronous or (function.is_light and not isinstance(calls, Operand) and calls == AUTOTUNE):
        return _mapped_on_one_thread(self, function)
    if num_parallel_calls is None:
        return _mapped(self, "MapDataset", function)
    in_order = "true" if deterministic or deterministic is None else "false"
    pool = {"use_unbounded_threadpool": True} if use_unbounded_threadpool else {}
    calls = size_limits.capped(calls, size_limits.MAX_PARALLEL_CALLS)
    return _mapped(self, "ParallelMapDatasetV2", function, calls, deterministic=in_order, **pool)


def _mapped(self: Dataset, op_type: str, function: ElementFunction, *inputs: TensorLike, **attrs: object) -> Dataset:
    attrs["preserve_cardinality"] = True  # or an OutOfRangeError in the function would pass for the end of the data
    return self._step(op_type, [self, function.captures, *inputs], function.result_spec, f=function, **attrs)


def _mapped_on_one_thread(self: Dataset, function: ElementFunction) -> Dataset:
    needs_pool = not function.is_straight
    mapped = _mapped(self, "MapDataset", function, force_synchronous=True, use_inter_op_parallelism=needs_pool)
    return mapped._unfused()  # a fused map would use threads all the same


def filter(self: Dataset, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
    """The elements for which `predicate` gives True."""
    return _selected(self, "FilterDataset", predicate, "filter")


def take_while(self: Dataset, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
    """The elements before the first for which `predicate` gives False."""
    return _selected(self, "TakeWhileDataset", predicate, "take_while")


def _selected(self: Dataset, op_type: str, predicate: Callable[..., Any], name: str) -> Dataset:
    if not callable(predicate):
        raise TypeError(f"{name} takes a function, not {predicate!r}")

    def with_verdict(*items: Any) -> Any:
        return self._element_of(items), _verdict(predicate(*items), name)

    # These ops hand each call to another thread, unless their function merely picks an argument.
    judged = _mapped_on_one_thread(self, ElementFunction(with_verdict, self.element_spec, name))
    spec = judged.element_spec
    kept = self._step(op_type, [judged, []], spec, predicate=ElementFunction(lambda _, verdict: verdict, spec, name))
    return _mapped_on_one_thread(kept, ElementFunction(lambda element, _: element, spec, name))


def _verdict(result: Any, name: str) -> Operand:
    verdict = None if result is None or nest.is_nested(result) else convert(result)
    if verdict is None or verdict.dtype is not dtypes.bool_ or not shapes.compatible(verdict.static_shape, ()):
        raise ValueError(f"The function given to {name} has to return one bool scalar, not {result!r}")
    return verdict
