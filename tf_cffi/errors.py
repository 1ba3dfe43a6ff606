"""One exception for each status code that TensorFlow reports."""

from __future__ import annotations

from typing import Any

OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED = range(8)
RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL = range(8, 14)
UNAVAILABLE, DATA_LOSS, UNAUTHENTICATED = range(14, 17)


class OpError(Exception):
    """An error reported by TensorFlow. `op` is the operation that failed, where it is known.

    It is made from a message alone or, as in the official package, from a node, an op and a message.
    """

    error_code: int = 2

    def __init__(
        self, node_def: Any = None, op: Any = None, message: str = "", error_code: int | None = None, *args: object
    ) -> None:
        if isinstance(node_def, str):
            node_def, message = None, node_def
        super().__init__(message)
        self.node_def, self.op, self.message = node_def, op, message
        if type(self) is OpError and error_code is not None:
            self.error_code = error_code

    def __reduce__(self) -> tuple[type[OpError], tuple[None, None, str, int]]:
        return type(self), (None, None, self.message, self.error_code)


class CancelledError(OpError):
    """The step was cancelled, for example by closing its session."""

    error_code = 1


class UnknownError(OpError):
    """A failure that fits no other code."""

    error_code = 2


class InvalidArgumentError(OpError):
    """An op was given a value that it cannot work with."""

    error_code = 3


class DeadlineExceededError(OpError):
    """The step did not finish within its time-out."""

    error_code = 4


class NotFoundError(OpError):
    """A file, op, kernel or resource does not exist."""

    error_code = 5


class AlreadyExistsError(OpError):
    """The thing to be created is already there."""

    error_code = 6


class PermissionDeniedError(OpError):
    """The caller may not do this."""

    error_code = 7


class ResourceExhaustedError(OpError):
    """Memory, disk space or a quota ran out."""

    error_code = 8


class FailedPreconditionError(OpError):
    """Something had to happen first, most often a variable's initialization."""

    error_code = 9


class AbortedError(OpError):
    """The step was given up, for example because a worker restarted."""

    error_code = 10


class OutOfRangeError(OpError):
    """The input has ended."""

    error_code = 11


class UnimplementedError(OpError):
    """The op does not support this use."""

    error_code = 12


class InternalError(OpError):
    """One of TensorFlow's own invariants is broken."""

    error_code = 13


class UnavailableError(OpError):
    """A worker cannot be reached."""

    error_code = 14


class DataLossError(OpError):
    """Stored data is truncated or corrupt."""

    error_code = 15


class UnauthenticatedError(OpError):
    """The request has no valid credentials."""

    error_code = 16


class NonFiniteError(ValueError):
    """`check_numerics` found a NaN or an infinity.

    `kind` is "op" if the op `name` made it from `inputs`, and "input", "weight" or "constant" if `name` already had it.
    """

    def __init__(
        self, message: str, kind: str = "", name: str = "", op_type: str = "", inputs: tuple[object, ...] = ()
    ) -> None:
        super().__init__(message)
        self.kind, self.name, self.op_type, self.inputs = kind, name, op_type, inputs


BY_CODE = {error.error_code: error for error in OpError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    return BY_CODE[error_code]


def reworded(error: Exception, message: str) -> Exception:
    """A TypeError or ValueError, as `error` is, with a fuller message. The package's own kinds stay as they are."""
    if type(error).__module__.startswith("tf_cffi."):
        return error
    return TypeError(message) if isinstance(error, TypeError) else ValueError(message)
