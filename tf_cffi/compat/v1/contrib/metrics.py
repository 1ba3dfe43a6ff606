"""`tf.contrib.metrics`, which slim has too."""

from .. import sets as _sets
from ..views import view as _view
from .slim.metrics import *  # noqa: F403

python = _view("contrib.metrics.python", ops=_view("contrib.metrics.python.ops", set_ops=_sets))
