"""The copy of a stored call that a gradient is taken through."""

from __future__ import annotations

from typing import cast

from .. import ops
from ..api.nn.fusion_fences import fence, runs_only_unfused
from ..control.replay import Frames, Functions, Replay, gradient_override
from ..core import dtypes
from ..core.graph.operation import Operation, Output
from ..core.opdefs import traits
from ..core.operands.operand import Operand
from ..graphdef.flat_graph import UNKNOWN, Node
from ..graphdef.function_body import FunctionBody

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")


class ForwardCopy(Replay):
    """It makes no assignment, but notes each in `assigned`, where later reads find it.

    A batch normalization that is spelled out after a convolution, as Keras 3's is, goes into the weights and a bias.
    Then neither it nor its gradient makes a pass over the images.
    """

    def __init__(self, functions: Functions) -> None:
        super().__init__(functions)
        self.assigned: dict[int, Operand] = {}  # by the id of what stands for the variable
        self._unfenced: dict[int, Operand] = {}

    def apply(self, node: Node, inputs: list[Operand], frames: Frames) -> list[Operand]:
        if node.op == "AssignVariableOp":
            self.assigned[id(inputs[0])] = inputs[1]
            return []
        if node.op in traits.READS_STATE:
            inputs = [self.assigned.get(id(inputs[0]), inputs[0]), *inputs[1:]]
        return super().apply(node, inputs, frames)

    def apply_in(self, body: FunctionBody, node: Node, inputs: list[Operand], frames: Frames) -> list[Operand]:
        if node.op in ("Mul", "AddV2") and gradient_override(node.proto) is None:
            images, steps = self._unfenced.get(id(inputs[0]), inputs[0]), inputs[1]
            layer, source = _convolution_and_bias(images), body.nodes.get(node.inputs[0].node, UNKNOWN)
            if layer and _is_per_channel(steps, images) and body.sole_reader(source) is node:
                result = _folded(*layer, node.op, ops.reshape(steps, [-1]))
                if body.sole_reader(node).op in ("Relu", "Relu6"):
                    return [result]
                fenced = fence(result)  # TensorFlow's optimizer fuses some other readers wrongly
                self._unfenced[id(fenced)] = result
                return [fenced]
        return self.apply(node, inputs, frames)


def _convolution_and_bias(images: Operand) -> tuple[Operation, Operand | None] | None:
    if not isinstance(images, Output) or images.dtype is not dtypes.float32:
        return None
    last = images.op
    op, bias = (last.inputs[0].op, last.inputs[1]) if last.type == "BiasAdd" else (last, None)
    if op.type not in _CONVOLUTIONS or (op.type == "Conv2D" and runs_only_unfused(*op.inputs)):
        return None
    is_plain = all(x.get_attr("data_format") == b"NHWC" and not gradient_override(x.node_def) for x in (op, last))
    return (op, bias) if is_plain else None


def _is_per_channel(steps: Operand, images: Operand) -> bool:
    channels = images.static_shape[-1] if images.static_shape else None
    return channels is not None and steps.static_shape in ((channels,), (1, 1, 1, channels))


def _folded(convolution: Operation, bias: Operand | None, step_type: str, steps: Operand) -> Operand:
    if step_type == "AddV2":
        return ops.bias_add(convolution.outputs[0], steps if bias is None else bias + steps)
    images, weights = convolution.inputs
    factors = steps if convolution.type == "Conv2D" else ops.reshape(steps, ops.shape(weights)[2:])
    (result,) = convolution.graph.copy_node(convolution.node_def, [images, cast(Output, weights * factors)])
    return result if bias is None else ops.bias_add(result, bias * steps)
