"""Programs also import these names through inner modules, as in `tensorflow.contrib.slim.python.slim`."""

from .... import v1
from .. import slim as _package

python = slim = data = _package
init_ops = v1
