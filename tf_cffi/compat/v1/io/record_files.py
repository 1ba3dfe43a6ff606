"""The names that `tf.io` shares with `tf.python_io`."""

from ..python_io import TFRecordCompressionType as TFRecordCompressionType
from ..python_io import tf_record_iterator as tf_record_iterator
