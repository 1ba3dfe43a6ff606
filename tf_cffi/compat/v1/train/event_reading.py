"""The part of `tf.train` that reads summaries."""

from ..summary.file_writer import summary_iterator as summary_iterator
