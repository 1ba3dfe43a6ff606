"""The cost of taking an element from an input pipeline."""

import runpy
from pathlib import Path
from typing import Any

import numpy as np
from harness import Contest, row
from peer import official

import tf_cffi


@row("iterate small batches", target=2)
def iterate_small_batches(folder: Path) -> Contest:
    features = np.arange(4096 * 8, dtype=np.float32).reshape(4096, 8)

    def epoch(tf: Any) -> Any:
        dataset = tf.data.Dataset.from_tensor_slices((features, np.arange(4096))).batch(4)
        return lambda: list(dataset)

    return Contest(epoch(official), epoch(tf_cffi), answer=lambda batches: [x.numpy() for x, _ in batches])


@row("JPEG input pipeline", target=1)
def jpeg_input_pipeline(folder: Path) -> Contest:
    """That of the fine-tuning example, from photos of 500 x 375 pixels to 224 x 224."""
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fine_tune_images.py"))
    random, files = np.random.default_rng(0), [str(folder / f"{number}.jpg") for number in range(128)]
    for file in files:
        pixels = official.image.resize(random.uniform(0, 255, (40, 50, 3)), [375, 500])
        official.io.write_file(file, official.io.encode_jpeg(official.cast(pixels, official.uint8)))

    def epoch(tf: Any) -> Any:
        dataset = example["batches"](tf, files, list(range(len(files))), [224, 224])
        return lambda: list(dataset)

    def brightness(batches: Any) -> Any:
        """It does not depend on the order or on the flips."""
        return np.sort([np.mean(image, dtype=np.float64) for images, _ in batches for image in images.numpy()])

    return Contest(epoch(official), epoch(tf_cffi), answer=brightness)
