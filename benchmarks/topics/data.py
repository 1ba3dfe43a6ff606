"""The cost of taking an element from an input pipeline."""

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
