"""The functions of `tf.math` that are also at the top level."""

from ....api import math

accumulate_n = math.accumulate_n
angle = math.angle
betainc = math.betainc
bincount = math.bincount
igamma = math.igamma
igammac = math.igammac
invert_permutation = math.invert_permutation
lbeta = math.lbeta
log_sigmoid = math.log_sigmoid
polygamma = math.polygamma
segment_max = math.segment_max
segment_mean = math.segment_mean
segment_min = math.segment_min
segment_prod = math.segment_prod
segment_sum = math.segment_sum
unsorted_segment_max = math.unsorted_segment_max
unsorted_segment_mean = math.unsorted_segment_mean
unsorted_segment_min = math.unsorted_segment_min
unsorted_segment_prod = math.unsorted_segment_prod
unsorted_segment_sqrt_n = math.unsorted_segment_sqrt_n
unsorted_segment_sum = math.unsorted_segment_sum
zeta = math.zeta
