"""What `tf.train` shares with the layers below. Its stub can name only modules of this folder."""

from ..checkpoint.reader import get_checkpoint_state as get_checkpoint_state
from ..checkpoint.reader import latest_checkpoint as latest_checkpoint
from ..checkpoint.reader import list_variables as list_variables
from ..checkpoint.reader import load_checkpoint as load_checkpoint
