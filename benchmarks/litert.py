"""For scale: MobileNetV2 at batch 1 on LiteRT, a different engine, against the official signature.

Usage: pip install ai-edge-litert && python benchmarks/litert.py
"""

import importlib
import os
import tempfile
from pathlib import Path
from typing import Any

from harness import Contest, measure
from peer import official
from topics import vision


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, batch = vision.export(Path(folder), "MobileNetV2"), vision.images(1)
        loaded = vision.load_official(path)
        converted = official.lite.TFLiteConverter.from_saved_model(str(path), ["serving_default"]).convert()
    litert: Any = importlib.import_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(model_content=converted, num_threads=len(os.sched_getaffinity(0)))
    theirs, runner = loaded.signatures["serving_default"], interpreter.get_signature_runner()
    contest = Contest(
        lambda: theirs(x=official.constant(batch))["output_0"].numpy(), lambda: runner(x=batch)["output_0"]
    )
    result = measure(contest, rounds=15)
    print(f"LiteRT takes {result.ours * 1e3:.1f} ms: {result.official / result.ours:.2f}x the official package")


if __name__ == "__main__":
    main()
