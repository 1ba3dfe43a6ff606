"""Programs also import these names through inner modules, as in `tensorflow.contrib.layers.python.layers`."""

from .. import layers as _package

python = layers = initializers = regularizers = normalization = optimizers = summaries = _package
