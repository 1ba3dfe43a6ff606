"""Names of local files, as tensors."""

from __future__ import annotations

import os

from .. import ops
from ..api.assertions import checked
from ..api.file_names import local_name
from ..core import dtypes, nest
from ..core.graph.body import outside_blocks
from ..core.operands.conversion import operands_in
from ..core.operands.operand import Operand
from ..core.operands.target import TensorLike
from ..core.tensor import EAGER, Tensor
from ..dispatch import convert


def never_remote(names: TensorLike) -> Operand:
    """The same names as a vector, in a form that TensorFlow cannot take for URLs."""
    return local_name(ops.reshape(convert(names, dtypes.string), [-1]))


def matching(patterns: TensorLike) -> TensorLike:
    """The sorted names that fit any of the patterns. They are found now, unless only a run knows the patterns."""
    patterns = nest.map_structure(lambda leaf: os.fsencode(leaf) if isinstance(leaf, os.PathLike) else leaf, patterns)
    if all(isinstance(operand, Tensor) for operand in operands_in([patterns])):
        with outside_blocks(EAGER):
            return _matching(convert(patterns, dtypes.string)).numpy()
    return _matching(convert(patterns, dtypes.string))


def _matching(patterns: Operand) -> Operand:
    names = ops.matching_files(never_remote(patterns))
    return checked(names, ops.size(names) > 0, "No files matched pattern:", patterns)
