"""Keeps a forked child from using what TensorFlow had started in its parent."""

from __future__ import annotations

import os
import weakref
from typing import Protocol

from .bindings import disown_all


class ThreadUser(Protocol):
    def after_fork(self) -> None:
        """Drops its native handle, in the child."""


_users: weakref.WeakSet[ThreadUser] = weakref.WeakSet()
_threads_started = False
_forked = False


def claim_threads(user: ThreadUser | None = None) -> None:
    """To be called before TensorFlow starts threads. A forked child lacks its parent's, and would wait for them."""
    global _threads_started
    if _forked:
        raise RuntimeError(
            "TensorFlow cannot run in a process that was forked after it had started. "
            "Fork before the first session, or use multiprocessing's 'spawn' method. "
            "In a pre-fork server, such as gunicorn with --preload, use tf_cffi.serving.create_app(path), "
            "or load the model in each worker's start-up hook."
        )
    if not _threads_started:
        _threads_started = True
        os.register_at_fork(after_in_child=_after_fork)
    if user is not None:
        _users.add(user)


def _after_fork() -> None:
    global _forked
    _forked = True
    disown_all()
    for user in _users:
        user.after_fork()
