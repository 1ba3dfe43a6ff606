"""Looking at a SavedModel from the shell."""

import re
import subprocess
import sys
from pathlib import Path

from harness import Contest, row
from peer import export_dense_model

from .models import starting_environment


@row("show", target=10, rounds=5)
def show(folder: Path) -> Contest:
    path = str(export_dense_model(folder))
    environment = {**starting_environment(), "PYTHONDONTWRITEBYTECODE": ""}

    def output_of(*arguments: str) -> str:
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    return Contest(
        lambda: output_of("tensorflow.python.tools.saved_model_cli", "show", "--all", "--dir", path),
        lambda: output_of("tf_cffi", "show", path),
        # Both must name the same input and output tensors.
        answer=lambda text: sorted(set(re.findall(r"\b(?:serv\w+_x|StatefulPartitionedCall\w*):\d+", text))),
    )
