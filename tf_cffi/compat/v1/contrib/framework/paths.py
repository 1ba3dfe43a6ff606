"""Programs also import these names through inner modules, as in `tensorflow.contrib.framework.python.ops`."""

from .. import framework

python = ops = variables = checkpoint_utils = framework
