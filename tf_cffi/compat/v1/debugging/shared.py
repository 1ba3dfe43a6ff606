"""What `tf.debugging` shares with `tf.math`."""

from ....api import math
from ..math import comparing

is_finite = math.is_finite
is_inf = math.is_inf
is_nan = math.is_nan
is_non_decreasing = comparing.is_non_decreasing
is_strictly_increasing = comparing.is_strictly_increasing
