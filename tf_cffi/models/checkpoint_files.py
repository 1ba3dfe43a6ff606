"""Where a checkpoint's files are."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator

from ..core import protos
from ..core.protos import Message
from .formats import parse_text, refuse_foreign

STATE_FILE = "checkpoint"
_PART = re.compile(r"\.(meta|index|data-\d+-of-\d+)$", re.IGNORECASE)


def local_path(path: str | os.PathLike[str]) -> str:
    """An absolute path, which TensorFlow's file systems cannot take for a URL."""
    return os.path.abspath(os.path.expanduser(os.fsdecode(path)))


def locate(path: str | os.PathLike[str]) -> str:
    """The prefix of the checkpoint that a prefix, one of its files, its folder or a SavedModel's folder stands for."""
    if path is None:
        raise ValueError("The checkpoint's path is None, as `latest_checkpoint` gives for a folder without one")
    path = local_path(path)
    folder = os.path.dirname(path) if os.path.basename(path) == STATE_FILE and os.path.isfile(path) else path
    if os.path.isfile(f"{path}.index"):
        return path
    if os.path.isdir(folder):
        prefix = newest_prefix(folder) or os.path.join(folder, "variables", "variables")
    else:
        prefix = prefix_of(path)
    if not has_values(prefix):
        raise FileNotFoundError(f"There is no checkpoint at {path}")
    return prefix


def prefix_of(path: str) -> str:
    """The checkpoint's prefix, given that or any one of its files."""
    return _PART.sub("", path)


def has_values(prefix: str) -> bool:
    """Whether there is a checkpoint at this prefix: an index, or the single file of the format from before 2017."""
    return os.path.isfile(f"{prefix}.index") or os.path.isfile(prefix)


def read_state(folder: str, file_name: str = STATE_FILE) -> Message | None:
    """The folder's CheckpointState with absolute paths, or None if it has none."""
    path = os.path.join(folder, file_name)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        state = parse_text(path, file.read(), protos.CheckpointState)
    state.model_checkpoint_path = _recorded_prefix(folder, state.model_checkpoint_path)
    state.all_model_checkpoint_paths[:] = [
        _recorded_prefix(folder, prefix) for prefix in state.all_model_checkpoint_paths
    ]
    return state


def encode_state(folder: str, prefixes: list[str]) -> bytes:
    """The state file for these checkpoints, oldest first. Those in the folder go by name, so that it can be moved."""
    names = [os.path.basename(prefix) if os.path.dirname(prefix) == folder else prefix for prefix in prefixes]
    return str(protos.CheckpointState(model_checkpoint_path=names[-1], all_model_checkpoint_paths=names)).encode()


def _recorded_prefix(folder: str, recorded: str) -> str:
    # A folder that was moved or copied still records where it was written.
    here = os.path.join(folder, re.split(r"[/\\]", recorded)[-1])
    return os.path.abspath(here if has_values(here) else os.path.join(folder, recorded))


def newest_prefix(folder: str) -> str | None:
    """The checkpoint that the folder's state file names or, without one, that with the highest step."""
    state = read_state(folder)
    if state and has_values(state.model_checkpoint_path):
        return state.model_checkpoint_path
    prefixes = [
        prefix_of(os.path.join(folder, name)) for name in os.listdir(folder) if name.endswith((".index", ".meta"))
    ]
    return max(filter(has_values, prefixes), key=step_order, default=None)


def step_order(path: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"[0-9]+", os.path.basename(path))], path


def files_of(prefix: str) -> list[str]:
    """The index, the data shards and the graph of a checkpoint, as far as they exist."""
    folder = os.path.dirname(prefix)
    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    return [path for path in paths if prefix_of(path) == prefix and os.path.isfile(path)]


def refuse_foreign_parts(prefix: str) -> None:
    """Raises if one of the files is something else in disguise, such as a Git LFS pointer."""
    for path in files_of(prefix):
        with open(path, "rb") as file:
            refuse_foreign(path, file.read(512))


@contextlib.contextmanager
def literal(prefix: str) -> Iterator[str]:
    """A name by which TensorFlow finds the checkpoint. It takes the name for a pattern, with no way to quote `[`."""
    if not re.search(r"[][*?\\]", prefix):
        yield prefix
        return
    import tempfile  # slow to import, and rarely needed

    with tempfile.TemporaryDirectory() as folder:
        alias = os.path.join(folder, "checkpoint")
        for path in files_of(prefix):
            os.symlink(path, alias + path.removeprefix(prefix))
        yield alias
