"""Clusters on TensorFlow's own distributed runtime."""

from typing import TYPE_CHECKING

from ..namespaces import missing
from .cluster import ClusterSpec
from .device_setter import replica_device_setter
from .server import Server

__all__ = ["ClusterSpec", "Server", "replica_device_setter"]
if not TYPE_CHECKING:
    __getattr__ = missing("tf.distribute")
