"""A traced body that can be called again and again, at once or in any graph."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, cast

from ..core import dtypes, shapes, signals
from ..core.graph import dependencies
from ..core.graph.body import Body, Effect, effect_of
from ..core.graph.error_origins import explained, made_by
from ..core.graph.graph import Graph
from ..core.graph.operation import Operation, Output
from ..core.native import protos
from ..core.opdefs import attrs as attr_values
from ..core.opdefs import traits
from ..core.opdefs.definitions import Call, OpDef
from ..core.operands import scopes
from ..core.operands.conversion import apply_call
from ..core.operands.operand import Operand
from ..core.operands.target import Target
from ..core.tensor import EAGER, Tensor
from ..dispatch import apply_traced
from ..errors import OpError
from .branches import results_of, unused_value
from .poolless import call_without_pool
from .replay import unrepeatable_types, values_of_variables

# Below this many elements in all, handing the ops to other threads costs more than it gains.
_SMALL_ELEMENTS = 200_000
_FEW_OPS = 8
_serial_numbers = itertools.count()


@functools.cache
def _call_config(simplifies: bool) -> bytes:
    """Any config turns the optimizer on. Two of its passes simplify arithmetic, unlike ops that run alone."""
    config = protos.ConfigProto()
    rewrites = config.graph_options.rewrite_options
    rewrites.arithmetic_optimization = rewrites.constant_folding = "ON" if simplifies else "OFF"
    return config.SerializeToString()


class CompiledCall(NamedTuple):
    """A call that gives out just its results. `seen` has, by input position, the values that its variables had."""

    bodies: list[Body]
    seen: dict[int, Operand]


class Trace:
    """A closed body. Its `inputs` are the explicit arguments, then those for the values that it captured."""

    def __init__(self, body: Body, arguments: Sequence[Output], results: Sequence[Output], jit: bool = False) -> None:
        self.body, self.bodies, self.jit = body, [body], jit
        if body.is_seeded and body.outer is EAGER:  # equal functions would share a kernel, and so its random sequence
            body.name += f"_{next(_serial_numbers)}"
        self.captures = list(body.captures)
        self.inputs = [*arguments, *body.captures.values()]
        self.result_count = len(results)
        inner = body.inner_values(results)
        with body.tracing():
            self.results = [body.after_effects(value) for value in results or [unused_value()]]
        # For gradients, a second version of the function gives out all its inner values too. See `Branches`.
        self.outputs = [*self.results, *inner]
        self.positions = {value: len(self.results) + index for index, value in enumerate(inner)}
        self.gradients: dict[Hashable, Any] = {}  # the backward traces, which autodiff keeps here
        # One that has captured something from a graph is of use in that graph alone.
        self.is_tied = bool(body.outer_waits) or any(isinstance(value, Output) for value in self.captures)
        self.compiling: dict[str, bool] = {"_XlaMustCompile": True} if jit else {}  # attributes for a call

    @functools.cached_property
    def plain(self) -> protos.Message:
        """The FunctionDef with just the results."""
        return self.body.as_function(self.inputs, self.results)

    @functools.cached_property
    def _full(self) -> protos.Message:
        return self.body.as_function(self.inputs, self.outputs)

    def install(self, target: Target, function: protos.Message | None = None) -> str:
        """Makes the function known where it is to be called, and gives its name."""
        function = self.plain if function is None else function
        if target is EAGER:
            EAGER.hold_functions([*self.body.functions.values(), function], self)
        else:
            self.body.share_with(cast(Graph, target), function)
        return function.signature.name

    def _eager_call(self, function: protos.Message) -> Call:
        self.install(EAGER, function)
        call = Call(OpDef(function.signature), [value.dtype for value in self.inputs], None, self.compiling)
        settings = {"config_proto": _call_config(self._simplifies), "executor_type": self._executor()}
        call.eager = call.encode(**{key: attr_values.encode("string", value, key) for key, value in settings.items()})
        call.is_function = True
        call.traced = self
        return call

    @functools.cached_property
    def _is_straight(self) -> bool:
        """Whether running one op after the other on one device does all that the full executor would."""
        return not (self.jit or self.body.functions) and not any(
            op.type in traits.V1_CONTROL_FLOW or op.device or _has_ref_output(op) for op in self.body.get_operations()
        )

    @functools.cached_property
    def _simplifies(self) -> bool:
        """Simplified powers are several times quicker. Imported ops lack our guard against a wrong simplification."""
        ops = [op for body in (self.body, *self.body.traced_bodies.values()) for op in body.get_operations()]
        return any(op.type == "Pow" for op in ops) and all(op.call for op in ops)

    def _executor(self) -> str:
        """The single-threaded one is quicker to start."""
        sizes = [math.prod(value.static_shape) if shapes.is_known(value.static_shape) else 1 for value in self.outputs]
        is_sized = all(shapes.is_known(value.static_shape) for value in self.outputs) or len(self.outputs) < 16
        return "SINGLE_THREADED_EXECUTOR" if sum(sizes) < _SMALL_ELEMENTS and is_sized and self._is_straight else ""

    @functools.cached_property
    def _plain_call(self) -> Call:
        return self._eager_call(self.plain)

    @functools.cached_property
    def _full_call(self) -> Call:
        return self._eager_call(self._full)

    @functools.cached_property
    def _few_ops(self) -> tuple[dict[Output, Tensor], list[Operation]] | None:
        """The constants and the other ops, if running those one by one is quicker than waking a thread for a call."""
        ops = [op for op in self.body.running_ops(self.results) if op.type not in ("Placeholder", "NoOp")]
        working = [op for op in ops if op.type != "Const"]
        is_few = sum(op.type != "Identity" for op in working) <= _FEW_OPS
        if not (is_few and self._is_straight) or self._simplifies or any(map(_needs_node, working)):
            return None
        return {op.outputs[0]: op.get_attr("value") for op in ops if op.type == "Const"}, working

    @functools.cached_property
    def calls_python(self) -> bool:
        return dependencies.calls_python(self.body.get_operations())

    @functools.cached_property
    def _holds_signals(self) -> bool:
        """As during a call, no handler may see half of the writes. A callback alone stays open to Ctrl-C."""
        others = [op for op in self.body.get_operations() if op.type not in traits.CALLBACKS]
        return any(effect_of(op.type, op.definition.is_stateful) is Effect.WRITES for op in others)

    def _run_op_by_op(
        self, inputs: Sequence[Any], constants: dict[Output, Tensor], ops: Sequence[Operation]
    ) -> list[Operand]:
        values = dict(constants)
        values.update(zip(self.inputs, inputs, strict=True))
        for op in ops:
            operands = [values[edge] for edge in op.inputs]
            assert op.call
            try:
                outputs = operands if op.type == "Identity" else EAGER.apply(op.call, operands, None)
            except OpError as error:
                raise made_by(op, error) from None
            values.update(zip(op.outputs, outputs or (), strict=True))
        return [values[edge].alias() for edge in self.results[: self.result_count]]

    @functools.cached_property
    def _is_recomputed(self) -> bool:
        """XLA would compute the inner values whether or not a run needs them, so a gradient computes them again.

        That cannot repeat random numbers, effects or a custom gradient. But XLA cannot give out a loop's values at all.
        """
        body = self.body
        return self.jit and (
            bool(body.functions) or not (body.has_custom_gradient or unrepeatable_types(body.get_operations()))
        )

    def call(self, target: Target, arguments: Sequence[Operand], is_recorded: bool) -> Sequence[Operand]:
        """The results for arguments that are already where the call goes."""
        inputs = [*arguments, *self.captures]
        if target is EAGER:
            if not is_recorded and self._few_ops is not None:
                if not self._holds_signals:
                    return self._run_op_by_op(inputs, *self._few_ops)
                with signals.Held():
                    return self._run_op_by_op(inputs, *self._few_ops)
            call = self._full_call if is_recorded else self._plain_call
            try:
                if scopes.in_callback.get() and not self.body.is_seeded and EAGER.pool_is_taken():
                    outputs = call_without_pool(self._full if is_recorded else self.plain, call, inputs)
                else:
                    outputs = apply_call(EAGER, call, inputs, None)
            except OpError as error:
                raise explained(self.body, error) from None
            return outputs[: self.result_count]
        keeps_values = is_recorded or not self._is_recomputed
        outputs = self.outputs if keeps_values else self.results
        name = self.install(target, self._full if keeps_values else None)
        attrs = {"Tout": [value.dtype for value in outputs], "f": name, **self.compiling}
        # The optimizer makes a NoOp of a stateless call that is only waited for, and XLA then fails to compile that.
        op_type = "StatefulPartitionedCall" if self.body.effect or self.jit else "PartitionedCall"
        with target.as_default(), target.control_dependencies(self.body.outer_waits):
            seen = {} if keeps_values else values_of_variables(inputs)
            traced = self if keeps_values else CompiledCall(self.bodies, seen)
            with target.control_dependencies(seen.values()):
                found = apply_traced(traced, op_type, (inputs,), attrs, self.body.name)
            for output, source in zip(found, outputs, strict=True):
                output.set_shape(source.static_shape)
            return results_of(found, self.results)[: max(self.result_count, 1)]


def _has_ref_output(op: Operation) -> bool:
    return any(argument.is_ref for argument in op.definition.proto.output_arg)


def _needs_node(op: Operation) -> bool:
    """A random sequence or a queue belongs to its node, and so do the attributes of an imported op."""
    has_own_state = op.definition.is_stateful and op.type not in traits.CALLBACKS
    return not op.call or (has_own_state and not any(edge.dtype is dtypes.resource for edge in op.inputs))
