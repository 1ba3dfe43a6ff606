"""The gRPC server: its port, the limits on its calls, and their status codes."""

from __future__ import annotations

import asyncio
import functools
import logging
import math
import time
import weakref
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from .. import errors
from . import grpc_calls
from .limits import Limits
from .service import Service
from .timer import Timer

_Method = Callable[[Service, bytes], grpc_calls.Answer]
_METHODS: dict[str, dict[str, _Method]] = {
    "tensorflow.serving.PredictionService": {
        "Predict": grpc_calls.predict,
        "Classify": grpc_calls.classify,
        "Regress": grpc_calls.regress,
        "GetModelMetadata": grpc_calls.model_metadata,
    },
    "tensorflow.serving.ModelService": {"GetModelStatus": grpc_calls.model_status},
}
_CODES = {code.value[0]: code for code in grpc.StatusCode}  # TensorFlow's codes have gRPC's numbers
_MAX_DETAILS = 2000  # bytes, which escaping can triple; clients refuse a status above 8 KB
_WINDOW = 2**16  # bytes that HTTP/2 sends without waiting for the client
_MAX_OPTION = 2**31 - 1
_log = logging.getLogger(__name__)


async def start_grpc(service: Service, host: str, port: int, *, shares_port: bool = False) -> grpc.aio.Server:
    """Serves on the running event loop. With `shares_port`, other processes of this user can listen there too."""
    limits = service.limits
    options = {
        "grpc.so_reuseport": shares_port,
        "grpc.max_receive_message_length": limits.body_bytes,
        "grpc.max_allowed_incoming_connections": limits.connections,
        "grpc.max_connection_idle_ms": limits.idle_seconds * 1000,
        "grpc.keepalive_time_ms": limits.idle_seconds * 1000,  # drops a client that has died during a call
        "grpc.server_handshake_timeout_ms": limits.timeout * 1000,
        "grpc.max_concurrent_streams": limits.queue_length,  # of one connection, whose client holds back the others
        # gRPC cancels the calls of a burst that is larger, before any handler sees them.
        "grpc.server.max_pending_requests": 8 * limits.queue_length,
        "grpc.server.max_pending_requests_hard_limit": 8 * limits.queue_length,
        "grpc.http2.bdp_probe": False,  # it would let each call send megabytes before its turn to be read
    }
    server = grpc.aio.server(
        options=[(name, math.ceil(min(value, _MAX_OPTION))) for name, value in options.items()],
        maximum_concurrent_rpcs=2 * limits.queue_length,  # those in the queue, and as many that are read or written
    )
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_worth_logging)
    reader = _Reader(limits)
    for name, methods in _METHODS.items():
        # To clients these are unary. Declared as a stream, a request is not read until the handler asks for it.
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes | None]] = {
            key: grpc.stream_unary_rpc_method_handler(functools.partial(_handle, service, reader, method))
            for key, method in methods.items()
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
    try:
        server.add_insecure_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    except RuntimeError:
        raise OSError(f"Cannot listen for gRPC on port {port} of {host}: it may be in use") from None
    await server.start()
    return server


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback for each answer whose client has just gone."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "ExecuteBatchError")


class _Reader:
    """Reads so few requests at once that they fit in memory, as gRPC tells no size until a request is whole."""

    def __init__(self, limits: Limits) -> None:
        count = max(limits.queue_bytes // limits.body_bytes, 1)
        self._turns, self._share = asyncio.Semaphore(count), max(count // 4, 1)
        # A connection that stalls holds up no more than its share.
        self._shares: weakref.WeakValueDictionary[str, asyncio.Semaphore] = weakref.WeakValueDictionary()

    async def read(self, context: Any, timeout: float) -> bytes:
        timer = Timer(timeout)
        try:
            async with self._shares.setdefault(context.peer(), asyncio.Semaphore(self._share)), self._turns:
                data = await context.read()
        except asyncio.CancelledError:
            timer.raise_if_expired()
            raise
        finally:
            timer.stop()
        if data is grpc.aio.EOF:
            raise errors.InvalidArgumentError("The call has no request")
        return data


async def _handle(service: Service, reader: _Reader, method: _Method, _: object, context: Any) -> bytes | None:
    """gRPC cancels this when the client does, or when the client's deadline passes."""
    start, remaining, code = time.monotonic(), context.time_remaining(), errors.CANCELLED
    timeout = service.limits.timeout if remaining is None else min(remaining, service.limits.timeout)
    try:
        answer = method(service, await reader.read(context, timeout))
        response = (await answer(start + timeout - time.monotonic())).SerializeToString()
        code = errors.OK
        if len(response) > _WINDOW:
            _count_until_sent(service, len(response), context)
        return response
    except DecodeError:
        code, details = errors.INVALID_ARGUMENT, "The request is not a message of this method's type"
    except errors.OpError as error:
        code, details = error.error_code, service.versions.without_paths(error.message[:_MAX_DETAILS])
        error.__traceback__ = None  # whose frames would keep the inputs, in a cycle
    except MemoryError:
        code, details = errors.UNAVAILABLE, "The server has not enough memory for this request"
    except Exception:
        _log.exception("A gRPC call failed")
        code, details = errors.INTERNAL, "The call failed. The server's log says why"
    finally:
        service.metrics.record("GRPC", method.__name__.removeprefix("model_"), code, time.monotonic() - start)
    context.set_code(_CODES[code])
    context.set_details(details.encode(errors="replace")[:_MAX_DETAILS].decode(errors="ignore"))
    return None


def _count_until_sent(service: Service, size: int, context: Any) -> None:
    """Answers that their clients are slow to take fill the queue, or else they would fill the memory."""
    counters = service.scheduler.counters

    def release(_: object) -> None:
        counters.queued_bytes -= size

    counters.queued_bytes += size
    context.add_done_callback(release)
