"""A second name for a schedule."""

from ....train.schedules import piecewise_constant

piecewise_constant_decay = piecewise_constant
