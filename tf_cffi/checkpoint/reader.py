"""Finds and reads checkpoints without a graph."""

from __future__ import annotations

from typing import Any

from .. import errors
from ..core.checkpoint_reader import CheckpointReader
from ..core.native.paths import PathLike, local_path
from ..core.native.protos import Message
from . import checkpoint_files
from .pinned_files import PinnedFiles, one_version


class PinnedReader(CheckpointReader):
    """Goes on reading the checkpoint that it was opened on, even if that is replaced or deleted."""

    def __init__(self, prefix: str, files: PinnedFiles) -> None:
        self.prefix, self.files = prefix, files
        super().__init__()
        files.read(self._open_pinned)

    def _open_pinned(self) -> None:
        try:
            self.turn_to(self.files.name_of_values(self.prefix))
        except errors.OpError as error:
            checkpoint_files.refuse_foreign_parts(self.prefix)
            raise errors.DataLossError(f"{self.prefix} is damaged, or is not a checkpoint: {error}") from None

    def get_tensor(self, name: str) -> Any:
        try:
            return super().get_tensor(name)
        except errors.OpError:  # data files are opened on demand, and those of another version fail their checksums
            if not self.has_tensor(name) or self.files.are_in_place():
                raise
        self._open_pinned()
        return super().get_tensor(name)


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that the folder's state file names as the newest, or None."""
    try:
        folder = local_path(checkpoint_dir)
    except FileNotFoundError:
        return None
    return checkpoint_files.recorded_prefix(folder, latest_filename or checkpoint_files.STATE_FILE)


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> Message | None:
    """The folder's state file, with `model_checkpoint_path` and `all_model_checkpoint_paths`, or None."""
    try:
        folder = local_path(checkpoint_dir)
    except FileNotFoundError:
        return None
    return checkpoint_files.recorded_state(folder, latest_filename or checkpoint_files.STATE_FILE)


def load_checkpoint(ckpt_dir_or_file: PathLike) -> PinnedReader:
    """A reader for a checkpoint, given its prefix, one of its files, or a folder (for the newest in it)."""

    def find(files: PinnedFiles) -> tuple[str, PinnedFiles]:
        files.pin_values(prefix := checkpoint_files.locate(ckpt_dir_or_file))
        if not files.has_values(prefix):
            raise FileNotFoundError(f"There is no checkpoint at {prefix}")
        return prefix, files

    return PinnedReader(*one_version(find))


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor in a checkpoint, sorted by name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())
