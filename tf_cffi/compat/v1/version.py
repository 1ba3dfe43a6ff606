"""`tf.version`: the release that this package stands in for."""

from ... import __version__ as _ours

VERSION = "1.15.5"
GIT_VERSION = f"v{VERSION}-tf_cffi-{_ours}"
COMPILER_VERSION = "unknown"
GRAPH_DEF_VERSION, GRAPH_DEF_VERSION_MIN_CONSUMER, GRAPH_DEF_VERSION_MIN_PRODUCER = 134, 0, 0
