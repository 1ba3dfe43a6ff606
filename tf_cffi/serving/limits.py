"""How much a client may ask of the server."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class Limits:
    """Each holds for one worker process."""

    body_bytes: int = 32 * 2**20  # of one request
    json_depth: int = 64
    tensor_bytes: int = 128 * 2**20  # of one request's inputs, as their shapes declare them
    queue_length: int = 1024  # requests that wait or run
    queue_bytes: int = 512 * 2**20  # of all the bodies and inputs that are held at once
    timeout: float = 30.0  # seconds for one request
    connections: int = 4096  # open at once, on each port
    idle_seconds: float = 75.0  # that a connection stays open between requests; load balancers often wait 60

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if not value > 0:
                raise ValueError(f"The limit {name} must be above 0, not {value}")
