"""Programs also import these names through inner modules, as in `tensorflow.contrib.slim.python.slim`."""

from .. import slim as _package

python = slim = _package
