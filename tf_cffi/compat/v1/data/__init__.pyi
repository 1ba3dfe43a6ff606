from . import experimental as experimental
from .descriptions import get_output_classes as get_output_classes
from .descriptions import get_output_shapes as get_output_shapes
from .descriptions import get_output_types as get_output_types
