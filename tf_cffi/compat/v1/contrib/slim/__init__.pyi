from . import model_analyzer as model_analyzer
from .paths import python as python
from .paths import slim as slim
