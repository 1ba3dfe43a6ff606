"""Clusters on TensorFlow's own distributed runtime."""

from .cluster import ClusterSpec
from .device_setter import replica_device_setter
from .server import Server

__all__ = ["ClusterSpec", "Server", "replica_device_setter"]
