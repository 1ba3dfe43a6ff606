from .files import read_file as read_file
from .records import TFRecordOptions as TFRecordOptions
from .records import TFRecordWriter as TFRecordWriter
