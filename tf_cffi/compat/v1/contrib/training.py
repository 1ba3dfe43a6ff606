"""`tf.contrib.training`."""

from ....namespaces import missing
from ..views import view
from .hyperparameters import HParams as HParams

python = view(
    "contrib.training.python",
    training=view(
        "contrib.training.python.training", hparam=view("contrib.training.python.training.hparam", HParams=HParams)
    ),
)
__getattr__ = missing("tf.compat.v1.contrib.training")
