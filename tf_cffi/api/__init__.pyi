from . import audio as audio
from . import bitwise as bitwise
from . import losses as losses
from . import math as math
from . import nest as nest
from . import nn as nn
from . import random as random
from . import signal as signal
