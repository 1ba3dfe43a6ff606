"""`tf.linalg`: matrices and batches of them. It lies above `control`, because some functions branch or loop."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
