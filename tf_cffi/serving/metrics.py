"""Counts one worker's requests, and shows its state to Prometheus. No label holds anything that a client chose."""

from __future__ import annotations

import bisect
import collections
import dataclasses
import itertools
import os
from collections.abc import Iterator

from prometheus_client import Metric, generate_latest

from .. import errors
from .scheduler import Scheduler
from .versions import Versions

_BOUNDS = [factor * 10**power for power in range(2, 8) for factor in (1, 2, 5)]  # in microseconds
_STATUSES = {code: name for name, code in vars(errors).items() if name.isupper() and type(code) is int}
_GAUGES = {"queued": "Requests that wait or run.", "queued_bytes": "The size of their inputs."}


class Metrics:
    """Only the event loop records, so plain numbers do, at a fraction of the cost of prometheus_client's own."""

    def __init__(self, model_name: str, scheduler: Scheduler, versions: Versions) -> None:
        self._model_name, self._scheduler, self._versions = model_name, scheduler, versions
        self._requests: dict[int, int] = collections.defaultdict(int, {errors.OK: 0})
        # A count for each bound and for what is past them, and then the sum.
        self._latencies: dict[tuple[str, str], list[float]] = collections.defaultdict(lambda: [0] * (len(_BOUNDS) + 2))

    def record(self, entrypoint: str, api: str, code: int, seconds: float) -> None:
        """A request to "REST" or "GRPC" that ended with a code of `tf.errors`. Only a success has a latency."""
        self._requests[code] += 1
        if code == errors.OK:
            buckets = self._latencies[api, entrypoint]
            buckets[bisect.bisect_left(_BOUNDS, seconds * 1e6)] += 1
            buckets[-1] += seconds * 1e6

    def page(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """The first two have TensorFlow Serving's names, for the dashboards that people have."""
        labels = {"model_name": self._model_name, "worker": str(os.getpid())}
        requests = Metric(":tensorflow:serving:request_count", "Requests, by outcome.", "unknown")
        for code, number in self._requests.items():
            requests.add_sample(requests.name, {**labels, "status": _STATUSES.get(code, "UNKNOWN")}, number)
        yield requests

        latency = Metric(":tensorflow:serving:request_latency", "Microseconds for a successful request.", "histogram")
        for (api, entrypoint), (*counts, total) in self._latencies.items():
            series = {**labels, "API": api, "entrypoint": entrypoint}
            for bound, count in zip([*_BOUNDS, "+Inf"], itertools.accumulate(counts), strict=True):
                latency.add_sample(f"{latency.name}_bucket", {**series, "le": str(bound)}, count)
            latency.add_sample(f"{latency.name}_count", series, sum(counts))
            latency.add_sample(f"{latency.name}_sum", series, total)
        yield latency

        for name, value in dataclasses.asdict(self._scheduler.counters).items():
            description = _GAUGES.get(name, f"The scheduler's count of {name.replace('_', ' ')}.")
            metric = Metric(f"tf_cffi_{name}", description, "gauge" if name in _GAUGES else "counter")
            metric.add_sample(metric.name if name in _GAUGES else f"{metric.name}_total", labels, value)
            yield metric

        versions = Metric("tf_cffi_model_version", "1 for the state that each known version is in.", "gauge")
        for status in self._versions.statuses():
            state = "FAILED" if status.error else status.state
            versions.add_sample(versions.name, {**labels, "version": str(status.version), "state": state}, 1)
        yield versions
