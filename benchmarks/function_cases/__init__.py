"""The calls that `functions.py` times, with a module for each area.

A module has `CASES`, a dict of `Case` by name, and a class `Inputs(make, side)`. `make` turns a NumPy array into a
placeholder or a tensor, and `side` (4, 64 or 640) says how large the arrays should be. The official side is
TensorFlow 2's API, unless the module has `DIALECT = 1`.
"""

from collections.abc import Callable
from typing import Any

Case = Callable[[Any, Any], Any]  # takes the package and the module's `Inputs`
