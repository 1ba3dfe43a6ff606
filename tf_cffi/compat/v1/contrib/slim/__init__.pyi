from . import learning as learning
from . import losses as losses
from . import model_analyzer as model_analyzer
from . import nets as nets
from .paths import init_ops as init_ops
from .paths import python as python
from .paths import slim as slim
