"""Loading and calling a small SavedModel."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import bare
import first_prediction
from harness import Contest, row
from peer import export_dense_model, official

import tf_cffi as tf


def tensor_names(model: tf.Model) -> tuple[str, str]:
    signature = model.signatures["serving_default"]
    return signature.inputs["x"].name, signature.outputs["output_0"].name


def starting_environment() -> dict[str, str]:
    """This process's environment without the variables that importing the official package has added."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


@row("start-up", target=6, rounds=5)
def start_up(folder: Path) -> Contest:
    path = export_dense_model(folder)
    with tf.load(path) as model:
        feed, fetch = tensor_names(model)
    # Installed packages have their byte code cached. The first, untimed start lets a checkout cache its own.
    environment = {**starting_environment(), "PYTHONDONTWRITEBYTECODE": ""}
    peaks = {}

    def predict(way: str, *arguments: str) -> Any:
        command = [sys.executable, first_prediction.__file__, way, str(path), *arguments]
        report = json.loads(subprocess.run(command, env=environment, check=True, capture_output=True).stdout)
        peaks[way] = report["peak"]
        return report["prediction"]

    def memory() -> str:
        share = peaks["tf_cffi"] / peaks["official"]
        return (
            f"{peaks['tf_cffi']:.0f} MiB is {share:.0%} of {peaks['official']:.0f} MiB "
            f"(target under 75%: {'met' if share < 0.75 else 'MISSED'}; bare C {peaks['bare']:.0f} MiB)"
        )

    return Contest(
        lambda: predict("official"), lambda: predict("tf_cffi"), lambda: predict("bare", feed, fetch), remark=memory
    )


@row("signature", target=8)
def signature_call(folder: Path) -> Contest:
    path, batch = export_dense_model(folder), first_prediction.BATCH
    loaded, model = official.saved_model.load(str(path)), tf.load(path)
    theirs, ours = loaded.signatures["serving_default"], model.signatures["serving_default"]
    feed, fetch = tensor_names(model)

    # The default argument keeps the loaded object alive, as its variables go with it.
    def call_official(owner: object = loaded) -> Any:
        return theirs(x=official.constant(batch))["output_0"].numpy()

    return Contest(
        call_official,
        lambda: ours(x=batch)["output_0"],
        bare.prepare_run(*bare.open_saved_model(path), fetch, {feed: batch}, on_calling_thread=True),
    )
