"""The ways in which a tensor can depend on a batch."""

from __future__ import annotations

import enum
from typing import NamedTuple

from ...core.arrays import Array

# Shapes are inferred for this many rows. It is a prime that no model uses, so a size that it divides counts rows.
BATCH = 7817


class Plain(enum.Enum):
    SHARED = enum.auto()  # the same for every batch
    UNTRACED = enum.auto()  # it depends on the batch in a way that is not known


SHARED, UNTRACED = Plain.SHARED, Plain.UNTRACED


class Rows(NamedTuple):
    """The axis is made of equal blocks, one for each row in order, and each is what that row would give alone."""

    axis: int


class Sizes(NamedTuple):
    """Integers, of which those that are marked are proportional to the number of rows, and the others are shared."""

    marks: Array


class Mixed(NamedTuple):
    """It depends on the other rows, or on their number."""

    reason: str
    is_every: bool = False  # it is true if it would be for each row alone, so an assertion may read it


Role = Plain | Rows | Sizes | Mixed
