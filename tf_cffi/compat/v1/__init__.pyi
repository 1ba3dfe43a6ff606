# What differs from the main package, or is not in it.
from . import compat as compat
from . import contrib as contrib
from . import data as data
from . import debugging as debugging
from . import image as image
from . import io as io
from . import layers as layers
from . import linalg as linalg
from . import losses as losses
from . import math as math
from . import nn as nn
from . import random as random
from . import sparse as sparse
from . import strings as strings
from . import summary as summary
from . import train as train
from .aliasing import install as install
from .behaviour import Dimension as Dimension
from .behaviour import TensorShape as TensorShape
from .behaviour import disable_v2_behavior as disable_v2_behavior
from .behaviour import disable_v2_tensorshape as disable_v2_tensorshape
from .behaviour import enable_v2_tensorshape as enable_v2_tensorshape
from .queues import FIFOQueue as FIFOQueue
from .queues import PaddingFIFOQueue as PaddingFIFOQueue
from .queues import QueueBase as QueueBase
from .queues import RandomShuffleQueue as RandomShuffleQueue

__version__: str
