"""Keras image classifiers, against the signature that the official package loads."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from harness import Contest, row
from peer import official

import tf_cffi as tf


def images(count: int) -> Any:
    return np.random.default_rng(count).uniform(-1, 1, (count, 224, 224, 3)).astype(np.float32)


@functools.cache
def export(folder: Path, network: str) -> Path:
    """With random weights. Batch normalization gets the statistics of a batch, or the signal would die on its way."""
    keras = official.keras
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, network)(weights=None, input_tensor=keras.Input([224, 224, 3], name="x"))
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(random.uniform(0.3, 0.7, layer.gamma.shape))
            layer.beta.assign(random.uniform(0, 0.5, layer.beta.shape))
    model([images(2)], training=True)
    model.export(str(folder / network), verbose=False)
    return folder / network


@functools.lru_cache(maxsize=1)
def load_official(path: Path) -> Any:
    return official.saved_model.load(str(path))


def classify(folder: Path, network: str, batch_size: int, freeze: bool) -> Contest:
    path, batch = export(folder, network), images(batch_size)
    loaded, model = load_official(path), tf.load(path, freeze=freeze)
    theirs = loaded.signatures["serving_default"]
    return Contest(
        lambda: theirs(x=official.constant(batch))["output_0"].numpy(),
        lambda: model(x=batch)["output_0"],
        answer=np.log,  # probabilities of 1,000 classes are too near zero for an absolute tolerance
    )


for name, network, batch_size, freeze, target in [
    ("MobileNetV2 1", "MobileNetV2", 1, False, 1.1),
    ("MobileNetV2 16", "MobileNetV2", 16, False, 1),
    ("MobileNetV2 1 frozen", "MobileNetV2", 1, True, 1.5),
    ("ResNet-50 1", "ResNet50", 1, False, 1),
    ("ResNet-50 16", "ResNet50", 16, False, 1),
]:
    row(name, target=target)(functools.partial(classify, network=network, batch_size=batch_size, freeze=freeze))
