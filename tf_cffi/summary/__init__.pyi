from .kinds import histogram as histogram
from .kinds import image as image
from .kinds import scalar as scalar
from .kinds import text as text
from .writers import SummaryWriter as SummaryWriter
from .writers import create_file_writer as create_file_writer
from .writers import flush as flush
