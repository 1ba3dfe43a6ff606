"""A loaded model."""

from __future__ import annotations

from typing import Any

from ..core.session import Session
from .signature import Signature


class Model:
    def __init__(self, session: Session, signatures: dict[str, Signature]) -> None:
        self.session, self.graph, self.signatures = session, session.graph, signatures
        self.run = session.run

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        return self.signatures["serving_default"](**inputs)

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
