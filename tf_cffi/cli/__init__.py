"""The `tf-cffi` command.

Each command is a module with `add_arguments(parser)` and `execute(arguments)`, listed in `main.COMMANDS`. Its docstring
is its help. So that `--help` is instant, it imports NumPy and the lower layers only when it is executed.
"""
