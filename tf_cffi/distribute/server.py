"""A task of a cluster in a child process, since ending its process is the only way to stop a server."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from .. import errors
from ..core import protos, server
from .cluster import ClusterSpec, server_definition

_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _serve; _serve(int(sys.argv[1]))"


class Server:
    """Starts a task, which runs until `stop` or the end of this process. `target` is for `Session(target=...)`.

    What is None comes from TF_CONFIG. The server has no authentication and listens on every interface, so it starts
    only with `trust_network=True`. `config` is the task's ConfigProto.
    """

    def __init__(
        self,
        cluster: ClusterSpec | Mapping[str, Any] | None = None,
        job_name: str | None = None,
        task_index: int | None = None,
        *,
        trust_network: bool = False,
        config: Any = None,
    ) -> None:
        definition = server_definition(cluster, job_name, task_index, trust_network, config)
        self._name = f"/job:{definition.job_name}/task:{definition.task_index}"
        self._is_stopped = False
        reading, writing = os.pipe()
        with open(reading, "rb") as replies:
            with open(writing, "wb"):
                command = [sys.executable, "-c", _CHILD, str(writing), *sys.path]
                # In a session of its own, the task outlives a Ctrl-C that this process handles.
                self._child = subprocess.Popen(
                    command, stdin=subprocess.PIPE, pass_fds=[writing], start_new_session=True
                )
            assert self._child.stdin
            self._lifeline = self._child.stdin
            atexit.register(self.stop)
            try:
                pickle.dump(definition.SerializeToString(), self._lifeline)
                self._lifeline.flush()
                reply = replies.read()
                outcome = pickle.loads(reply) if reply else self._ended()
                if isinstance(outcome, Exception):
                    raise outcome
            except BaseException:
                self.stop()
                raise
        self.target: str = outcome

    def _ended(self) -> errors.OpError:
        return errors.UnavailableError(f"The server of {self._name} ended with status {self._child.wait()}")

    def join(self) -> None:
        """Waits until the task is stopped, and raises if it dies."""
        if self._child.wait() and not self._is_stopped:
            raise self._ended()

    def stop(self) -> None:
        """Ends the task, and with it the variables that it holds."""
        self._is_stopped = True
        self._child.kill()  # it has nothing to put away, and this ends a frozen one too
        self._child.wait()
        self._lifeline.close()
        atexit.unregister(self.stop)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def _serve(reply_to: int) -> None:
    definition = protos.ServerDef.FromString(pickle.load(sys.stdin.buffer))
    with open(reply_to, "wb") as reply:
        try:
            pickle.dump(server.start(definition), reply)
        except (OSError, errors.OpError) as error:
            pickle.dump(error, reply)
    sys.stdin.buffer.read()  # returns when the parent is gone, however it went
    os._exit(0)
