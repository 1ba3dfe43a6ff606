from . import learn as learn
from . import training as training
