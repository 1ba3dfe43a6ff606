"""The protocol buffers that describe graphs and sessions."""

from ...core.native import protos

AttrValue = protos.AttrValue
GPUOptions = protos.GPUOptions
GraphOptions = protos.GraphOptions
MetaGraphDef = protos.MetaGraphDef
NameAttrList = protos.NameAttrList
NodeDef = protos.NodeDef
OptimizerOptions = protos.OptimizerOptions
TensorInfo = protos.TensorInfo
