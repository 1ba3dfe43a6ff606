"""Further public names of dtypes. `bool` has its own module because it hides the builtin wherever it is defined."""

from ..core import dtypes

bool = dtypes.bool_
double = dtypes.float64
half = dtypes.float16
