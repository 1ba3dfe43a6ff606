"""Where a checkpoint's files are."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator

from ..core.native import protos
from ..core.native.paths import local_path
from .atomic_writes import finish_pending_save
from .proto_files import parse_text, refuse_foreign

STATE_FILE = "checkpoint"
SAVED_MODEL_PREFIX = "variables/variables"
_PART = re.compile(r"\.(meta|index|data-\d+-of-\d+)$", re.IGNORECASE)


def locate(path: str | os.PathLike[str]) -> str:
    """The prefix of the checkpoint that a prefix, one of its files, its folder or a SavedModel's folder stands for."""
    if path is None:
        raise ValueError("The checkpoint's path is None, as `latest_checkpoint` gives for a folder without one")
    prefix, path = local_prefix(path), local_path(path)
    if found := next((name for name in (prefix, path) if os.path.isfile(f"{name}.index")), None):
        return found
    folder = os.path.dirname(path) if os.path.basename(path) == STATE_FILE and os.path.isfile(path) else path
    if os.path.isdir(folder):
        prefix = newest_prefix(folder) or os.path.join(folder, SAVED_MODEL_PREFIX)
    else:
        prefix = prefix_of(path)
    if not has_values(prefix):
        raise FileNotFoundError(f"There is no checkpoint at {path}")
    return prefix


def local_prefix(prefix: str | os.PathLike[str]) -> str:
    """As `local_path`, but a final "/" stays: the files of the prefix "run/" are "run/.index" and so on."""
    return os.path.join(local_path(prefix), "") if os.fsdecode(prefix).endswith("/") else local_path(prefix)


def prefix_of(path: str) -> str:
    """The checkpoint's prefix, given that or any one of its files."""
    return _PART.sub("", path)


def has_values(prefix: str) -> bool:
    """Whether there is a checkpoint at this prefix: an index, or the single file of the format from before 2017."""
    return os.path.isfile(f"{prefix}.index") or os.path.isfile(prefix)


def recorded_prefix(folder: str, file_name: str = STATE_FILE) -> str | None:
    """The checkpoint that the folder's state file names as the newest, if both exist."""
    path, tried = os.path.join(folder, file_name), None
    while (recorded := _newest_in_state(path)) != tried:  # a save may delete the checkpoint just after this reads
        if recorded and (prefix := next(filter(has_values, _places_of(recorded, folder, file_name)), None)):
            return prefix
        tried = None if finish_pending_save(folder) else recorded
    return None


def recorded_state(folder: str, file_name: str = STATE_FILE) -> protos.Message | None:
    """The folder's state file, with each checkpoint's prefix as it is now. None if it names none."""
    finish_pending_save(folder)
    state = _read_state(os.path.join(folder, file_name))

    def located(recorded: str) -> str:
        return next(filter(has_values, _places_of(recorded, folder, file_name)), os.path.join(folder, recorded))

    if not state.model_checkpoint_path:
        return None
    state.model_checkpoint_path = located(state.model_checkpoint_path)
    state.all_model_checkpoint_paths[:] = [located(recorded) for recorded in state.all_model_checkpoint_paths]
    return state


def _newest_in_state(path: str) -> str:
    return str(_read_state(path).model_checkpoint_path)


def _read_state(path: str) -> protos.Message:
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return protos.CheckpointState()
    return parse_text(path, data, protos.CheckpointState)


def _places_of(recorded: str, folder: str, state_file: str) -> Iterator[str]:
    """Where the checkpoint may be that a state file in `folder` names, the likeliest place first."""
    try:
        as_written = [local_prefix(os.path.join(folder, recorded))]
    except FileNotFoundError:
        as_written = []
    parts = recorded.replace("\\", "/").split("/")
    if not re.match(r"[/\\]|[A-Za-z]:", recorded):
        yield from as_written
        if len(parts) > 1 and ".." not in parts:
            yield os.path.normpath(os.path.join(folder, *parts))
        if parts[-2:-1] == [os.path.basename(folder)]:  # old releases wrote it relative to the working folder
            yield os.path.join(folder, parts[-1])
        return
    for path in as_written if os.path.isabs(recorded) else ():
        home = os.path.realpath(os.path.dirname(path))
        if f"{home}/".startswith(os.path.join(os.path.realpath(folder), "")):
            yield path
            return
    # A folder that was moved or copied still records where it was written. The original of a copy has a state file too.
    for start in range(1, len(parts)):
        is_elsewhere = has_values(recorded) and not os.path.isfile("/".join([*parts[:start], state_file]))
        if not is_elsewhere and ".." not in parts[start:]:
            yield os.path.normpath(os.path.join(folder, *parts[start:]))
    yield from as_written


def encode_state(folder: str, prefixes: list[str]) -> bytes:
    """The state file for these checkpoints, oldest first. Those in the folder go by name, so that it can be moved."""
    names = [(os.path.basename(prefix) or "./") if os.path.dirname(prefix) == folder else prefix for prefix in prefixes]
    return str(protos.CheckpointState(model_checkpoint_path=names[-1], all_model_checkpoint_paths=names)).encode()


def newest_prefix(folder: str) -> str | None:
    """The checkpoint that the folder's state file names or, without one, that with the highest step."""
    if recorded := recorded_prefix(folder):
        return recorded
    prefixes = [
        prefix_of(os.path.join(folder, name)) for name in os.listdir(folder) if name.endswith((".index", ".meta"))
    ]
    return max(filter(has_values, prefixes), key=_step_order, default=None)


def _step_order(path: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"[0-9]+", os.path.basename(path))], path


def values_for_graph(prefix: str) -> str:
    """A graph may be written once, as `model.meta`, beside values such as `model-100.index`. Gives the latest."""
    if has_values(prefix):
        return prefix
    folder, stem = os.path.split(prefix)
    steps = [name for name in os.listdir(folder) if re.fullmatch(rf"{re.escape(stem)}-[0-9]+\.index", name)]
    return prefix_of(os.path.join(folder, max(steps, key=_step_order, default=stem)))


def shared_meta_file(prefix: str) -> str:
    """A run that saves often may write its graph just once, under the same stem: the last one up to this step."""
    folder, name = os.path.split(prefix)
    same_run = re.compile(rf"{re.escape(re.sub(r'-[0-9]+$', '', name))}(-[0-9]+)?\.meta")
    others = sorted(filter(same_run.fullmatch, os.listdir(folder)), key=_step_order)
    step = _step_order(name)[0]
    earlier = [other for other in others if _step_order(other)[0] <= step]
    has_step = re.search(r"-[0-9]+$", name)
    return os.path.join(folder, [f"{name}.meta", *(others[:1] + earlier if has_step else others)][-1])


def paths_of(prefix: str, suffix_start: str = "") -> list[str]:
    """What is there under the names of a checkpoint's files, or of those whose suffix starts so."""
    folder, stem = os.path.split(prefix)
    names = [name for name in os.listdir(folder) if name.startswith(stem + suffix_start) and prefix_of(name) == stem]
    return [prefix + name[len(stem) :] for name in sorted(names)]


def files_of(prefix: str) -> list[str]:
    """The index, the data shards and the graph of a checkpoint, as far as they exist."""
    return [path for path in paths_of(prefix) if not os.path.isdir(path)]


def delete(prefix: str, meta_graph_suffix: str) -> None:
    with contextlib.suppress(FileNotFoundError):  # the user has removed it
        paths = files_of(prefix)
        if f"{prefix}.index" in paths:  # it goes first, and a file with the bare name is then no part of it
            paths = [f"{prefix}.index", *[path for path in paths if path not in (prefix, f"{prefix}.index")]]
        for path in dict.fromkeys([*paths, f"{prefix}.{meta_graph_suffix}"]):
            os.unlink(path)


def refuse_foreign_parts(prefix: str) -> None:
    """Raises if one of the files is something else in disguise, such as a Git LFS pointer."""
    for path in filter(os.path.isfile, paths_of(prefix)):
        with open(path, "rb") as file:
            refuse_foreign(path, file.read(512))
