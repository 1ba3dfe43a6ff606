"""`tf.distribute` under its older names."""

from .... import distribute
from ....core.native import protos

ClusterSpec, Server, replica_device_setter = distribute.ClusterSpec, distribute.Server, distribute.replica_device_setter
ClusterDef, JobDef, ServerDef = protos.ClusterDef, protos.JobDef, protos.ServerDef
