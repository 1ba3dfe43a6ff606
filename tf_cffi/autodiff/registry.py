"""What a gradient rule is given and gives back, and tables of rules by op type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from ..core.graph.operation import Operation
from ..core.opdefs import traits
from ..core.opdefs.definitions import Call
from ..core.operands.operand import Operand

# A function stands for the gradient that it gives, and is called only if that one is wanted.
Gradient: TypeAlias = Operand | Callable[[], Operand | None] | None
Gradients: TypeAlias = Gradient | Sequence[Gradient]

# Ops that gradients do not flow through, although they take and give floats.
BARRIERS = traits.CALLBACKS | frozenset({
    "CTCBeamSearchDecoder", "CTCGreedyDecoder", "DrawBoundingBoxes", "OneHot", "OnesLike", "RandomShuffle",
    "StatelessShuffle", "StopGradient", "ZerosLike",
})  # fmt: skip


class NoGradientError(KeyError, ValueError):
    """An op on the way from an input to an output cannot be differentiated."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class Step:
    """One applied op as a rule sees it, whether it is in a graph or ran at once.

    `needs[i]` says whether a gradient is wanted for `inputs[i]`. Lists of inputs and of outputs are flattened.
    """

    __slots__ = ("call", "inputs", "needs", "operation", "outputs", "rules", "type")

    rules: RuleTable  # those of the backward pass, with which a rule differentiates the bodies of its op

    def __init__(
        self,
        op_type: str,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        call: Call | None,
        operation: Operation | None,
    ) -> None:
        self.type, self.inputs, self.outputs = op_type, inputs, outputs
        self.call, self.operation = call, operation
        self.needs: Sequence[bool] = ()

    @property
    def name(self) -> str:
        return self.operation.name if self.operation else self.type

    def get_attr(self, name: str) -> Any:
        """As `Operation.get_attr`: a string comes as bytes."""
        if self.operation:
            return self.operation.get_attr(name)
        assert self.call
        return self.call.attrs[name]

    def attrs(self, *names: str) -> dict[str, Any]:
        """These attributes, as keywords for another op."""
        return {name: self.get_attr(name) for name in names}


class RuleFunction(Protocol):
    """Takes a gradient for each output of the op, as many as that has, and gives one for each input."""

    def __call__(self, op: Step, /, *grads: Any, **never_given: Any) -> Gradients: ...


F = TypeVar("F", bound=RuleFunction)


class Rule(NamedTuple):
    function: RuleFunction
    takes_none: bool
    takes_sparse: bool


class CustomRule(NamedTuple):
    """The rule of a single op, as its `Call.traced`."""

    function: RuleFunction
    bodies: tuple[()] = ()


class RuleTable(dict[str, Rule]):
    """Rules by op type."""

    revision = 0  # a traced gradient holds only for the rules that it was made with

    def register(self, *op_types: str, takes_none: bool = False, takes_sparse: bool = False) -> Callable[[F], F]:
        """Makes `function(op, *output_gradients)` the rule for these op types, in place of any earlier one.

        It gives a gradient or None for each input: a sequence, or just the one for an op with a single input. A
        function without arguments may stand for a gradient, and is called only if that gradient is wanted.
        An output that nothing depends on has zeros as its gradient, or None with `takes_none`. Sparse gradients are
        made dense first, unless `takes_sparse` is set.
        """
        if not op_types or not all(isinstance(op_type, str) for op_type in op_types):
            raise TypeError('register takes op types, as in `@tf.autodiff.register("MyOp")`')

        def decorate(function: F) -> F:
            self.update(dict.fromkeys(op_types, Rule(function, takes_none, takes_sparse)))
            self.revision += 1
            return function

        return decorate

    def op_types(self) -> list[str]:
        """The op types that have a rule."""
        return sorted(self)
