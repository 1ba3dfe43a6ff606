"""Hints on how to run a pipeline."""

import types


class Options:
    """Takes TensorFlow's settings for speed, such as `deterministic` and `threading.*`. They have no effect."""

    def __init__(self) -> None:
        self.deterministic: bool | None = None
        self.experimental_deterministic: bool | None = None
        self.threading = self.experimental_threading = types.SimpleNamespace()
        self.autotune = types.SimpleNamespace()
        self.experimental_optimization = types.SimpleNamespace(map_vectorization=types.SimpleNamespace())
        self.experimental_distribute = types.SimpleNamespace()
