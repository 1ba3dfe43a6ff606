"""Names that other namespaces have too."""

from ..... import argsort, is_tensor, sort
from .....dispatch import graph_of
from ... import structures, train
from ...layers.arguments import known_truth, smart_cond

__all__ = ["argsort", "is_tensor", "smart_cond", "sort"]

nest = structures
create_global_step = train.create_global_step
get_global_step = train.get_global_step
get_or_create_global_step = train.get_or_create_global_step
init_from_checkpoint = train.init_from_checkpoint
list_variables = train.list_variables
load_checkpoint = train.load_checkpoint
smart_constant_value = known_truth


def get_name_scope() -> str:
    return graph_of().get_name_scope()
