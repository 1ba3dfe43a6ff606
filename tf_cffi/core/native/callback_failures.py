"""Carries the exception of a Python callback through a status, which holds only a code and a text."""

from __future__ import annotations

import os
import re
import weakref

from ... import errors

_MARK = r"\[Python exception ([0-9a-f]{16})\]"
_MAX_KEPT = 64  # nobody comes for an error that a dataset ignores
_keepers: weakref.WeakValueDictionary[str, Failures] = weakref.WeakValueDictionary()


class Failures(dict[str, BaseException]):
    """The exceptions of one callback that are on their way to a caller. They go when the callback does."""

    def status_for(self, error: BaseException) -> tuple[int, str]:
        """A status code, and a message with the traceback. TensorFlow's own errors need no more than that."""
        import traceback  # most programs never need it

        if isinstance(error, StopIteration):
            return errors.OutOfRangeError.error_code, "A Python callback has no more to give"
        story = "A Python callback failed:\n" + "".join(traceback.format_exception(error))
        if isinstance(error, errors.OpError):
            return error.error_code or errors.UnknownError.error_code, f"{error.message}\n\n{story}"
        key = os.urandom(8).hex()
        self[key], _keepers[key] = error, self
        for old in list(self)[:-_MAX_KEPT]:
            self.pop(old, None)
            _keepers.pop(old, None)
        # No dataset ignores a cancellation, and none may ignore Ctrl-C.
        kind = errors.UnknownError if isinstance(error, Exception) else errors.CancelledError
        return kind.error_code, f"[Python exception {key}] {story}"


def raise_if_named(message: str) -> None:
    """Raises the exception that a status's message stands for, if there is one."""
    for key in re.findall(_MARK, message) if _keepers else ():
        if key in (keeper := _keepers.pop(key, None) or Failures()):
            raise keeper.pop(key)


def is_failure(error: BaseException) -> bool:
    """Whether a run has failed with this exception, as opposed to being interrupted by it."""
    import traceback  # most programs never need it

    codes = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, errors.OpError) or (isinstance(error, Exception) and raise_if_named.__code__ in codes)
