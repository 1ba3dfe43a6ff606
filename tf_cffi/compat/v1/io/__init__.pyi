from . import gfile as gfile
from .record_files import TFRecordCompressionType as TFRecordCompressionType
from .record_files import tf_record_iterator as tf_record_iterator
