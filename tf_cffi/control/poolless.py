"""Calls a function when Python callbacks occupy the threads that would run it, and are waiting for this very call."""

from __future__ import annotations

from collections.abc import Sequence

from ..core import dtypes
from ..core.graph.body import outside_blocks
from ..core.native import protos
from ..core.opdefs.definitions import Call
from ..core.operands import scopes
from ..core.operands.operand import Operand
from ..core.tensor import EAGER
from ..dispatch import apply


def call_without_pool(called: protos.Message, call: Call, inputs: Sequence[Operand]) -> Sequence[Operand]:
    """As `apply_call`, but far slower: it maps one element, since an iterator runs functions on its caller's thread."""
    element = {"output_types": call.output_dtypes, "output_shapes": [None] * len(call.output_dtypes)}
    function = protos.FunctionDef()
    function.CopyFrom(called)
    function.signature.name += "_of_element"
    del function.signature.input_arg[:]
    function.signature.input_arg.add(name="unused_element", type=dtypes.int32.enum)
    function.signature.input_arg.extend(called.signature.input_arg)
    function.ClearField("arg_attr")  # they go by position
    with outside_blocks(EAGER), scopes.setting(scopes.recorders, ()):
        source = apply("TensorDataset", [[0]], {"output_shapes": [()]})
        EAGER.hold_functions([function], source)
        attrs = {"f": function.signature.name, "preserve_cardinality": True, "force_synchronous": True}
        iterator = apply("AnonymousIteratorV3", (), element)
        apply("MakeIterator", (apply("MapDataset", (source, list(inputs)), element | attrs), iterator), {})
        outputs = apply("IteratorGetNextSync", [iterator], element)
    scopes.record(call, inputs, outputs)
    return outputs
