"""The process that the start-up row times. It prints a prediction and its own peak memory, as JSON.

Usage: first_prediction.py official|tf_cffi MODEL, or first_prediction.py bare MODEL FEED FETCH
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

BATCH = np.linspace(0, 1, 784, dtype=np.float32).reshape(1, 784)


def predict(way: str, model: str, *tensor_names: str) -> object:
    if way == "official":
        official = importlib.import_module("tensorflow")
        loaded = official.saved_model.load(model)
        return loaded.signatures["serving_default"](x=official.constant(BATCH))["output_0"].numpy().tolist()
    if way == "tf_cffi":
        import tf_cffi

        return tf_cffi.load(model)(x=BATCH)["output_0"].tolist()
    import bare

    feed, fetch = tensor_names
    bare.prepare_run(*bare.open_saved_model(Path(model)), fetch, {feed: BATCH}, on_calling_thread=True)
    return None


def peak_mebibytes() -> float:
    # Not getrusage, whose peak starts at the size of the parent process.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


if __name__ == "__main__":
    print(json.dumps({"prediction": predict(*sys.argv[1:]), "peak": peak_mebibytes()}))
