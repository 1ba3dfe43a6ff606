"""The graph's collections of losses."""

from __future__ import annotations

from ....core.graph.collections import GraphKeys
from ....core.graph.defaults import add_to_collection, get_collection
from ....core.operands.operand import Operand


def add_loss(loss: Operand, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Operand]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Operand]:
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)
