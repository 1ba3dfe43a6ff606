"""`tf.nn`: activations, convolutions, pooling, normalisation and cross-entropies."""

from ...namespaces import lazy as _lazy

__getattr__, __dir__, __all__ = _lazy("tf.nn", __name__, __file__)
