"""What a loaded model runs once its variables are restored."""

from ....api.grouping import group
from ....api.variables import global_variables_initializer, local_variables_initializer, tables_initializer
from ....core.graph.operation import Operation


def main_op() -> Operation:
    return group(global_variables_initializer(), local_variables_initializer(), tables_initializer())
