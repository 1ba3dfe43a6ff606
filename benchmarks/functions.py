"""Times each op function against its official counterpart: added to a graph, and run at once at three sizes.

Usage: python benchmarks/functions.py [--area AREA] [name filter ...]. The areas are the modules of `function_cases`.
It prints each column's geometric mean and its worst rows.
"""

import argparse
import functools
import importlib
import pkgutil
import statistics
import timeit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import function_cases
from function_cases import Case
from peer import official

import tf_cffi

SIDES = (4, 64, 640)


def ratio(theirs: Callable[[], Any], ours: Callable[[], Any]) -> float:
    """Of the best times of several short rounds, taken in turns."""
    theirs(), ours()
    number = max(1, int(0.002 / timeit.timeit(theirs, number=1)))
    rounds = [[timeit.timeit(call, number=number) for call in (theirs, ours)] for _ in range(7)]
    return min(pair[0] for pair in rounds) / min(pair[1] for pair in rounds)


def compare(area: ModuleType, case: Case, make: Callable[[Any, Any], Any], side: int) -> float:
    theirs = official.compat.v1 if getattr(area, "DIALECT", 2) == 1 else official
    calls = [functools.partial(case, tf, area.Inputs(functools.partial(make, tf), side)) for tf in (theirs, tf_cffi)]
    return ratio(*calls)


def placeholder(tf: Any, value: Any) -> Any:
    return (tf if tf is tf_cffi else official.compat.v1).placeholder(value.dtype, value.shape)


def in_graph(area: ModuleType, case: Case) -> float:
    with official.Graph().as_default(), tf_cffi.Graph().as_default():
        return compare(area, case, placeholder, SIDES[0])


def at_once(side: int, area: ModuleType, case: Case) -> float:
    with tf_cffi.eager():
        return compare(area, case, lambda tf, value: tf.constant(value), side)


def report(area: ModuleType, filters: list[str]) -> None:
    cases = {name: case for name, case in area.CASES.items() if any(text in name for text in filters or [""])}
    columns: dict[str, Callable[[ModuleType, Case], float]] = {"in a graph": in_graph}
    columns |= {f"at once, {side} x {side}": functools.partial(at_once, side) for side in SIDES}
    for title, measure in columns.items() if cases else ():
        ratios = {name: measure(area, case) for name, case in cases.items()}
        worst = ", ".join(f"{name} {ratios[name]:.2f}" for name in sorted(ratios, key=ratios.__getitem__)[:12])
        below = [sum(value < limit for value in ratios.values()) for limit in (1, 2, 3)]
        mean = statistics.geometric_mean(ratios.values())
        print(f"{area.__name__.rpartition('.')[2]}, {title}: {mean:.2f}x over {len(ratios)} functions")
        print(f"  {below[0]} below 1x, {below[1]} below 2x, {below[2]} below 3x. Worst: {worst}", flush=True)


def main() -> None:
    areas = [module.name for module in pkgutil.iter_modules(function_cases.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--area", choices=areas, action="append")
    parser.add_argument("filters", nargs="*")
    options = parser.parse_args()
    for name in options.area or areas:
        report(importlib.import_module(f"function_cases.{name}"), options.filters)


if __name__ == "__main__":
    main()
