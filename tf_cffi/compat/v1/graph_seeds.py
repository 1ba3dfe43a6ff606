"""The seeds that a random op would get."""

from __future__ import annotations

from ...api.random.seeds import seeds
from ...dispatch import target_of


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    pair = seeds(target_of(()), op_seed)
    return pair if any(pair) else (None, None)
