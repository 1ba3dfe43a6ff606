"""The gradient rules. Each family of ops has a module with a table of its own, and `RULES` joins them."""

from ..registry import RuleTable
from . import (
    activations,
    binary,
    colors,
    complex_numbers,
    control,
    convolutions,
    cumulative,
    decompositions,
    diagonals,
    einsum,
    fourier,
    gathers,
    images,
    lists,
    losses,
    normalization,
    patches,
    permutations,
    pooling,
    products,
    reductions,
    sampling,
    scatters,
    segments,
    shaping,
    slices,
    solving,
    special_functions,
    switches,
    unary,
    variables,
)

_FAMILIES = (
    activations, binary, colors, complex_numbers, control, convolutions, cumulative, decompositions, diagonals, einsum,
    fourier, gathers, images, lists, losses, normalization, patches, permutations, pooling, products, reductions,
    scatters, segments, shaping, slices, solving, switches, unary, variables,
    sampling, special_functions,
)  # fmt: skip
RULES = RuleTable(entry for family in _FAMILIES for entry in family.RULES.items())
