"""Serve the model of export_keras.py from several threads. Usage: python serve_threads.py FOLDER

One loaded model serves them all: a call needs no lock and releases the GIL while it computes.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import tf_cffi as tf

THREADS = 4


def main(folder: str) -> None:
    requests = np.random.default_rng(1).uniform(-1.5, 1.5, (200, 8, 2)).astype(np.float32)
    with tf.load(folder) as model, ThreadPoolExecutor(THREADS) as pool:

        def answer(points: Any) -> Any:
            return model(points=points)["output_0"][:, 0]

        answers = np.array(list(pool.map(answer, requests)))
        matches = sum(np.allclose(answer(points), given) for points, given in zip(requests, answers, strict=True))

    accuracy = np.mean((answers > 0.5) == (np.linalg.norm(requests, axis=-1) < 1))
    print(f"{len(answers)} requests from {THREADS} threads; {matches} match the answer of a single thread")
    print(f"{accuracy:.0%} of the points were put on the right side of the circle")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
