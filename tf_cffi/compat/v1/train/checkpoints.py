"""Reading checkpoints, keeping their state file, and writing graphs."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .... import errors
from ....checkpoint import checkpoint_files, reader
from ....checkpoint.atomic_writes import replacing
from ....core.graph.graph import Graph
from ....core.native import protos
from ....core.native.paths import PathLike, local_path
from ....core.native.protos import Message, serialized
from ....core.session.session import Session

SaverDef = protos.SaverDef


def NewCheckpointReader(filepattern: PathLike) -> reader.PinnedReader:
    try:
        return reader.load_checkpoint(filepattern)
    except FileNotFoundError as error:
        raise errors.NotFoundError(str(error)) from None


def load_checkpoint(ckpt_dir_or_file: PathLike) -> reader.PinnedReader:
    return NewCheckpointReader(ckpt_dir_or_file)


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    return NewCheckpointReader(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def _as_given(prefix: str, folder: PathLike) -> str:
    """Programs take the step from a path's dashes, of which the current folder's name must not add any."""
    below = prefix.removeprefix(os.path.join(local_path(folder), ""))
    return os.path.join(os.fsdecode(folder), below)


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    prefix = reader.latest_checkpoint(checkpoint_dir, latest_filename)
    return prefix and _as_given(prefix, checkpoint_dir)


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> Message | None:
    if (state := reader.get_checkpoint_state(checkpoint_dir, latest_filename)) is not None:
        state.model_checkpoint_path = _as_given(state.model_checkpoint_path, checkpoint_dir)
        state.all_model_checkpoint_paths[:] = [
            _as_given(path, checkpoint_dir) for path in state.all_model_checkpoint_paths
        ]
    return state


def _main_files(prefix: PathLike) -> list[str]:
    """A prefix may hold wildcards."""
    try:
        path = checkpoint_files.local_prefix(prefix)
    except FileNotFoundError:
        return []
    names = (f"{path}.index", path)
    return [*filter(os.path.exists, names)] or [match for name in names for match in glob.glob(name)]


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    return bool(_main_files(checkpoint_prefix))


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[PathLike]) -> list[float]:
    return [os.path.getmtime(files[0]) for files in map(_main_files, checkpoint_prefixes) if files]


def remove_checkpoint(
    checkpoint_prefix: PathLike, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    checkpoint_files.delete(checkpoint_files.local_prefix(checkpoint_prefix), meta_graph_suffix)


def checkpoints_iterator(
    checkpoint_dir: PathLike,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each new checkpoint of a folder. It ends after `timeout` seconds without one, unless `timeout_fn` says False."""
    seen, since = None, time.monotonic()
    while True:
        if (newest := latest_checkpoint(checkpoint_dir)) not in (None, seen):
            seen, due = str(newest), time.monotonic() + min_interval_secs
            yield seen
            time.sleep(max(due - time.monotonic(), 0))
        elif timeout is None or time.monotonic() - since < timeout:
            time.sleep(min(timeout or 1, 1))
            continue
        elif not timeout_fn or timeout_fn():
            return
        since = time.monotonic()


def generate_checkpoint_state_proto(
    save_dir: PathLike,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Iterable[str] | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Message:
    """In a relative `save_dir`, paths relative to the current folder become relative to it."""
    paths, times = list(all_model_checkpoint_paths or ()), list(all_model_checkpoint_timestamps or ())
    if paths[-1:] != [model_checkpoint_path]:
        paths.append(model_checkpoint_path)
    if times and len(times) != len(paths):
        raise ValueError(f"{len(paths)} checkpoints cannot have {len(times)} timestamps")
    if not os.path.isabs(save_dir):
        paths = [path if os.path.isabs(path) else os.path.relpath(path, os.fsdecode(save_dir)) for path in paths]
    return protos.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=times,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Iterable[str] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Writes the folder's state file."""
    path = os.path.join(local_path(save_dir), latest_filename or checkpoint_files.STATE_FILE)
    if path == os.path.abspath(model_checkpoint_path):
        raise RuntimeError(f"{model_checkpoint_path!r} is the state file, so it cannot be a checkpoint too")
    listed = all_model_checkpoint_paths, all_model_checkpoint_timestamps, last_preserved_timestamp
    with replacing(path) as file:
        file.write(str(generate_checkpoint_state_proto(save_dir, model_checkpoint_path, *listed)).encode())


def write_graph(graph_or_graph_def: Graph | Message, logdir: PathLike, name: str, as_text: bool = True) -> str:
    """Gives the file's path."""
    graph_def = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    path = os.path.join(os.fsdecode(logdir), name)
    with replacing(local_path(path)) as file:
        file.write(str(graph_def).encode() if as_text else serialized(graph_def))
    return path


def global_step(sess: Session, global_step_tensor: object) -> int:
    return int(sess.run(global_step_tensor))
