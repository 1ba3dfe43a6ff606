"""The official package, and the models that it exports for the benchmarks."""

import importlib
from pathlib import Path
from typing import Any

official: Any = importlib.import_module("tensorflow")
CallableOptions: Any = importlib.import_module("tensorflow.core.protobuf.config_pb2").CallableOptions


def export_dense_model(folder: Path) -> Path:
    """A 784-128-10 Keras classifier whose signature takes `x`."""
    path = folder / "dense"
    if not path.exists():
        keras = official.keras
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Dense(128, activation="relu"), keras.layers.Dense(10, activation="softmax")]
        keras.Sequential([keras.Input([784], name="x"), *layers]).export(str(path), verbose=False)
    return path
