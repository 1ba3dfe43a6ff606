"""Graphs: their scopes, and adding and finding their nodes."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NoReturn, cast

from .. import buffers, devices, shapes
from ..arrays import Array
from ..behaviour import Behaviour
from ..dtypes import DType
from ..native import plugins, protos
from ..native.bindings import (
    NULL,
    Pointer,
    as_name,
    c_string,
    checked,
    error_of,
    ffi,
    import_function,
    lib,
    new_status,
    own,
    read_proto,
)
from ..native.protos import Message
from ..opdefs import traits
from ..opdefs.definitions import Call, OpDef, op_def
from ..opdefs.kernels import require_kernel
from ..operands import scopes
from ..operands.target import Target
from ..tensor import LentTensor, Tensor, record_copy
from . import feeding, garbage_collection, placement, stored_callbacks
from .collections import HasCollections
from .operation import Operation, Output, user_line

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")
# Op types that programs name, and those that the same functions build here.
_BUILT_AS = {"Add": ["AddV2"], "PyFunc": traits.CALLBACKS, "PyFuncStateless": traits.CALLBACKS}
_overrides = scopes.gradient_overrides.get


class Graph(HasCollections):
    """A set of operations that only grows. Any thread may add to it, also while sessions run it."""

    is_eager: ClassVar[bool] = False
    is_traced: ClassVar[bool] = False

    def __init__(self) -> None:
        plugins.load_installed()
        garbage_collection.relieve()
        self.seed: int | None = None
        self.native = own(lib.TF_NewGraph(), lib.TF_DeleteGraph)
        self.lock = threading.RLock()
        self._status = new_status()  # used under the lock
        self._operations: list[Operation] = []
        self._by_name: dict[str, Operation] = {}
        self._by_pointer: dict[Pointer, Operation] = {}
        self._name_counts: dict[str, int] = {}
        # Imported nodes get their Python objects on demand, so that a large model loads quickly.
        self._has_unlisted = False
        self._listed_count = 0
        self._listed_position = 0
        self.functions: dict[str, Message] = {}
        self.traced_bodies: dict[str, Graph] = {}  # what the functions were traced in, to find the line of a failed op
        self.inlined_calls: dict[Operation, Any] = {}  # the copies that gradients have made of imported calls
        self._function_defs: dict[str, OpDef] = {}
        self._collected: dict[Any, list[Any]] = {}
        self.variables: dict[str, Any] = {}  # by the name of the handle
        self.lender: Callable[..., Any] | None = None  # for a model's graph, what `Variable.counterpart` asks
        self.borrowed: dict[Hashable, Output] = {}  # its copies of the state of models
        self.supplied: dict[Output, Callable[[], Tensor]] = {}  # placeholders that a session feeds by itself
        self.running_on: dict[int, frozenset[str]] = {}  # the device types of each session that holds state
        self.shape_checkers: dict[Output, Callable[[shapes.Shape], None]] = {}  # told of each `set_shape`
        self.plans_feeding: dict[Output, weakref.WeakSet[Any]] = {}
        # The version at which an edge's value or static shape was first read. Later ops may have it built in.
        self._values_read: dict[Output, int] = {}
        self._shapes_read: dict[Output, int] = {}
        self._unfetchable: set[Operation] = set()
        self._finalized = False
        self.version = 0  # rises with each change to the nodes, their shapes or the collections
        self._constant_bytes = 0  # spares copying them all to find that a GraphDef is too large

    # Scopes

    def as_default(self) -> AbstractContextManager[Graph]:
        """A block in which ops go to this graph unless their inputs say otherwise."""
        return cast("AbstractContextManager[Graph]", scopes.setting(scopes.block, self))

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefixes the names of new ops. A name that ends in "/" re-enters that scope; None returns to the top."""
        prefix = as_name(name or "")
        if prefix.endswith("/"):
            _require_valid(prefix[:-1], prefix)
        elif prefix:
            prefix = self._claim_name(prefix, scopes.of(self).prefix) + "/"
        with scopes.changed(self, prefix=prefix):
            yield prefix

    def get_name_scope(self) -> str:
        """The prefix of new ops, without its final "/"."""
        return scopes.of(self).prefix[:-1]

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """The full name that an op called `name` would get now."""
        prefix = scopes.of(self).prefix
        with self.lock:
            claimed = self._claim_name(name, prefix)
            if not mark_as_used:
                self._release_name(claimed, name, prefix)
        return claimed

    def container(self, container_name: str) -> AbstractContextManager[str]:
        """Has no effect: each session has resources of its own."""
        return contextlib.nullcontext(container_name)

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[object]:
        """A block whose new ops of these types are differentiated by the rules of those names, also inside bodies."""
        if not isinstance(op_type_map, Mapping) or not all(
            isinstance(name, str) for pair in op_type_map.items() for name in pair
        ):
            raise TypeError(f"gradient_override_map maps op types to the names of rules, unlike {op_type_map!r}")
        implied = {own: op_type_map[name] for name in op_type_map for own in _BUILT_AS.get(name, ())}
        overrides = {**self.gradient_overrides, **implied, **op_type_map}
        return scopes.setting(scopes.gradient_overrides, {**scopes.gradient_overrides.get(), self.root: overrides})

    @property
    def gradient_overrides(self) -> Mapping[str, str]:
        """What the open `gradient_override_map` blocks ask for."""
        return scopes.gradient_overrides.get().get(self.root, {})

    def device(self, device_name_or_function: scopes.DeviceRequest) -> AbstractContextManager[object]:
        """Asks for a device for new ops, by name or by a function of the op. Inner blocks win; None clears."""
        scope, device = scopes.of(self), device_name_or_function
        if device is None:
            return scopes.changed(self, device="", device_functions=())
        if callable(device):
            return scopes.changed(self, device_functions=(*scope.device_functions, device))
        return scopes.changed(self, device=devices.merge(scope.device, devices.name_of(device)))

    def colocate_with(self, op: object, ignore_existing: bool = False) -> AbstractContextManager[object]:
        """Puts new ops on whichever device `op` gets."""
        existing = () if ignore_existing else scopes.of(self).colocated
        added = () if op is None else (self.as_operation(getattr(op, "handle", op)),)
        return scopes.changed(self, colocated=existing + added, device="", device_functions=())

    def control_dependencies(self, control_inputs: Iterable[object] | None) -> AbstractContextManager[object]:
        """Makes new ops wait for these. Blocks nest and add up; None clears."""
        if control_inputs is None:
            return scopes.changed(self, controls=())
        # What ran at once has already happened.
        pending = [item for item in control_inputs if item is not None and not isinstance(item, Tensor)]
        block = scopes.ControlBlock(tuple(map(self.as_operation, pending)), set())
        return scopes.changed(self, controls=(*scopes.of(self).controls, block))

    # Look-up

    def as_graph_element(self, obj: object, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The Output or Operation of this graph that `obj` is or names. A variable gives its value."""
        if isinstance(obj, (str, bytes)):
            element = self._named(obj := as_name(obj))
        elif hasattr(obj, "graph_element"):
            element = obj.graph_element()
        else:
            element = obj
        if not isinstance(element, Output | Operation):
            raise TypeError(f"Expected an Output, an Operation, a Variable or a name, not {type(obj).__name__}")
        if element.graph is not self:
            raise ValueError(f"{element!r} belongs to another graph")
        if not (allow_tensor if isinstance(element, Output) else allow_operation):
            problem = ValueError if isinstance(obj, str) or not (allow_tensor or allow_operation) else TypeError
            wanted = f"a tensor, such as '{element.name}:0'," if allow_tensor else "an operation"
            raise problem(f"{element.name!r} is an {type(element).__name__}, but {wanted} is needed")
        return element

    def get_operation_by_name(self, name: str) -> Operation:
        return self._by_name.get(as_name(name)) or self.as_graph_element(name, allow_tensor=False)

    def get_tensor_by_name(self, name: str) -> Output:
        found = self._named(name := as_name(name))
        if Behaviour.is_v1 and name in self.variables and self.variables[name].is_resource:
            return cast(Output, self.variables[name])  # as "w:0" was the variable itself
        return found if type(found) is Output else self.as_graph_element(name, allow_operation=False)

    def get_operations(self) -> list[Operation]:
        """All operations, oldest first."""
        with self.lock:
            self._list_imported()
            return list(self._operations)

    @property
    def operation_count(self) -> int:
        with self.lock:
            self._list_imported()
            return len(self._operations)

    def as_graph_def(
        self, from_version: int | None = None, add_shapes: bool = False, use_pybind11_proto: bool = False
    ) -> Message:
        """The whole graph as a GraphDef. `add_shapes` records each output's static shape."""
        if isinstance(from_version, bool):
            raise TypeError("as_graph_def takes from_version first: pass add_shapes by keyword")
        protos.require_fit(self._constant_bytes, "A GraphDef")
        with self.lock:
            graph_def = protos.coerce(protos.GraphDef, read_proto(lib.TF_GraphToGraphDef, self.native))
        for node in graph_def.node if add_shapes else ():
            if (op := self._named(node.name)).outputs:
                node.attr["_output_shapes"].CopyFrom(op.output_shapes_attr())
        return stored_callbacks.disarmed(graph_def)

    def prevent_feeding(self, tensor: Output) -> None:
        """Makes it an error to feed this edge."""
        self._values_read[self.as_graph_element(tensor, allow_operation=False)] = -1

    def is_feedable(self, tensor: Output) -> bool:
        """False if some op would ignore a feed of this edge, because its value was used to build that op."""
        edge = self.as_graph_element(tensor, allow_operation=False)
        return not self._is_built_in(edge, max((op._version for op in self._operations), default=0))

    def prevent_fetching(self, op: Operation) -> None:
        """Makes it an error to fetch this op or its outputs."""
        self._unfetchable.add(self.as_operation(op))

    def is_fetchable(self, tensor_or_op: Output | Operation) -> bool:
        return self.as_operation(tensor_or_op) not in self._unfetchable

    @property
    def graph_def_versions(self) -> Message:
        return protos.VersionDef.FromString(self.serialized_versions())

    @property
    def building_function(self) -> bool:
        return self.is_traced

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Output],
        dtypes: object = None,
        input_types: object = None,
        name: str | None = None,
        attrs: Mapping[str, Message] | None = None,
        op_def: object = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Adds an op, given its flat inputs and AttrValues. Its dtypes and shapes always follow from those."""
        if not all(isinstance(edge, Output) for edge in inputs):
            raise TypeError(f"The inputs of create_op are tensors of a graph, not {inputs!r}")
        edges = [edge if edge.target is self else self.take(edge) for edge in inputs]
        call = self.op_def(op_type).call_like(protos.NodeDef(attr=attrs), edges)
        with contextlib.nullcontext() if compute_device else self.device(None):
            op = self.add_operation(call, edges, name)
        self.record(op)
        return op

    def reopen(self) -> None:
        """Undoes `finalize`."""
        self._finalized = False

    _unsafe_unfinalize = reopen  # TensorFlow 1's programs call it to add ops under a supervisor

    def finalize(self) -> None:
        """Makes every later addition an error."""
        self._finalized = True

    @property
    def finalized(self) -> bool:
        return self._finalized

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Graph cannot be copied or pickled: use `as_graph_def` and `tf.import_graph_def`")

    # What the package's other modules build on

    @property
    def root(self) -> Target:
        """The graph or eager context around all bodies."""
        return self

    def serialized_versions(self) -> bytes:
        """Its VersionDef."""
        return read_proto(lib.TF_GraphVersions, self.native)

    def value_of(self, edge: Output) -> Output:
        """For a variable's handle, a read of it that waits for nothing. Any other edge is its own value."""
        if edge.op.type != "VarHandleOp":
            return edge
        for op in edge.consumers():
            if op.type == "ReadVariableOp" and not op.control_inputs:
                return op.outputs[0]
        call = op_def("ReadVariableOp").bind([edge], None, {"dtype": edge.op.get_attr("dtype")})
        with scopes.changed(self, **scopes.NO_SCOPE._asdict()):
            return self.add_operation(call, [edge], f"{edge.op.name}/Read").outputs[0]

    def rely_on(self, edge: Output) -> None:
        """Notes that ops built from now on may use the edge's value, or a copy of its op, without depending on it."""
        self._values_read.setdefault(edge, self.version)

    def require_feedable(self, feeds: Iterable[Output], ops: Iterable[Operation]) -> None:
        """Refuses a feed that a run of these ops might ignore."""
        newest = max((op._version for op in ops), default=0)
        for edge in feeds:
            if self._is_built_in(edge, newest):
                raise ValueError(
                    f"Cannot feed {edge.name!r}: its value was used while the graph was built, so ops would ignore "
                    "the feed. Use tf.placeholder or tf.placeholder_with_default for a value that changes."
                )

    def _is_built_in(self, edge: Output, version: int) -> bool:
        """Whether the ops up to this version may rest on the edge's value."""
        if self._values_read.get(edge, version) < version:
            return True
        if not version or edge.op.type == "Placeholder":
            return False
        return any(self._shapes_read.get(shaped, version) < version for shaped in feeding.shaped_by(edge, Graph()))

    @contextlib.contextmanager
    def unfinalized(self) -> Iterator[None]:
        """A block that holds the lock, and in which the package may add nodes of its own even to a finalized graph."""
        with self.lock:
            was_finalized, self._finalized = self._finalized, False
            try:
                yield
            finally:
                self._finalized |= was_finalized

    def require_not_finalized(self) -> None:
        if self._finalized:
            raise RuntimeError("The graph is finalized and cannot be changed")

    def _named(self, name: str) -> Any:
        op_name, colon, index = name.partition(":")
        if colon and not (index.isascii() and index.isdigit()):
            raise ValueError(f"{name!r} is not a name: a tensor's has the form '<operation>:<output number>'")
        op = self._by_name.get(op_name)
        if op is None:
            pointer = lib.TF_GraphOperationByName(self.native, c_string(op_name))
            if not pointer:
                raise KeyError(f"The graph has no operation named {op_name!r}")
            op = self._operation(pointer)
        if colon and int(index) >= len(op.outputs):
            raise KeyError(f"The graph has no tensor {name!r}: that operation has {len(op.outputs)} outputs")
        return op.outputs[int(index)] if colon else op

    def as_operation(self, obj: object) -> Operation:
        element = self.as_graph_element(obj)
        return element.op if isinstance(element, Output) else element

    def _operation(self, pointer: Pointer) -> Operation:
        op = self._by_pointer.get(pointer)
        if op is None:
            with self.lock:
                op = self._by_pointer.get(pointer) or Operation._read(self, pointer)
                self._by_pointer[pointer] = self._by_name[op.name] = op
        return op

    def _list_imported(self) -> None:
        if not self._has_unlisted:
            return
        self._has_unlisted = False
        del self._operations[self._listed_count :]
        position = ffi.new("size_t*", self._listed_position)
        while pointer := lib.TF_GraphNextOperation(self.native, position):
            self._listed_position = position[0]
            op = self._operation(pointer)
            self._operations.append(op)
            name = self._name_key(op.name)
            while name and name not in self._name_counts:
                self._name_counts[name] = 1
                name = name.rpartition("/")[0]
        self._listed_count = len(self._operations)

    def op_def(self, op_type: str) -> OpDef:
        if op_type not in self.functions:
            return op_def(op_type)
        if op_type not in self._function_defs:
            self._function_defs[op_type] = OpDef(self.functions[op_type].signature)
        return self._function_defs[op_type]

    def add_functions(self, functions: Iterable[Message]) -> None:
        with self.lock:
            for function in functions:
                if function.signature.name not in self.functions:
                    checked(lib.TF_GraphCopyFunction, self.native, import_function(function), NULL)
                    self.functions[function.signature.name] = function

    @functools.cached_property
    def _name_key(self) -> Callable[[str], str]:
        """Names clash if their keys are equal. TensorFlow 1 ignored case, which shows in checkpoints."""
        return str.lower if Behaviour.is_v1 else str

    def _claim_name(self, name: str, prefix: str) -> str:
        """A full name that no op or scope has. One that ends in "/" is taken as it is, without the prefix."""
        exact = name.endswith("/")
        full = name[:-1] if exact else prefix + name
        counts, key = self._name_counts, self._name_key(full)
        with self.lock:
            self._list_imported()
            count = counts.get(key)
            if count is None:
                _require_valid(full, name)
            elif not exact:
                while f"{key}_{count}" in counts:
                    count += 1
                counts[key] = count + 1
                full, key = f"{full}_{count}", f"{key}_{count}"
            counts.setdefault(key, 1)
        return full

    def _release_name(self, claimed: str, wanted: str, prefix: str) -> None:
        """Undoes `_claim_name`. A name that was taken as it is belongs to its scope."""
        with self.lock:
            if not wanted.endswith("/"):
                self._name_counts[self._name_key(prefix + wanted)] = 1
                del self._name_counts[self._name_key(claimed)]

    def record(self, op: Operation) -> None:
        """Tells the open tapes of an op that did not come through `apply`."""
        if scopes.recorders.get():
            scopes.record(op.call or op.definition.call_like(op.node_def, op.inputs), op.inputs, op.outputs)

    def take(self, value: Output | Tensor) -> Output:
        """The edge of this graph for an Output or Tensor that is not one."""
        if isinstance(value, Output):
            raise ValueError(f"{value!r} belongs to another graph than the op that would use it")
        if isinstance(value, LentTensor):
            return value.in_graph(self)
        if value.dtype.is_opaque:
            raise TypeError(
                f"A session cannot see an eager variable or any other eager {value.dtype.name}. Make the variable in "
                "the graph, pass its value (`.numpy()`), or export the function that uses it with tf.save."
            )
        edge = self.constant(value.borrowed_array(), value.dtype, None)
        record_copy(value, edge)
        return edge

    def constant(self, array: Array, dtype: DType, name: str | None) -> Output:
        protos.require_fit(array.nbytes, "A constant")
        if array.nbytes > 2**16:
            garbage_collection.add_weight(self, array.nbytes)
        call = op_def("Const").bind((), None, {"dtype": dtype})
        output = self.add_operation(call, (), name, value=buffers.new_tensor(array, dtype)).outputs[0]
        output._shape = shapes.from_dims(array.shape)
        self._constant_bytes += array.size * dtype.size
        return output

    def apply(self, call: Call, inputs: Sequence[Output], name: str | None) -> Any:
        op = self.add_operation(call, inputs, name)
        return op.outputs if call.definition.outputs else op

    def copy_node(
        self, node: Message, inputs: Sequence[Output], controls: Sequence[Operation] = ()
    ) -> Sequence[Output]:
        """Adds an op with the type, attributes and device of a NodeDef, and gives its outputs."""
        inputs = [edge if edge.target is self else self.take(edge) for edge in inputs]
        with self.device(node.device):
            return self.add_operation(self.op_def(node.op).call_like(node, inputs), inputs, None, controls).outputs

    def add_operation(
        self,
        call: Call,
        inputs: Sequence[Output],
        name: str | None,
        controls: Sequence[Operation] = (),
        value: Pointer = NULL,
    ) -> Operation:
        """Adds a node whose inputs are known to be of this graph."""
        self.require_not_finalized()
        if call.check_inputs:
            call.check_inputs(inputs)
        if self.running_on and call.type not in self.functions:
            require_kernel(call.definition, call.attrs, self.running_on)
        if _overrides() and call.type in self.gradient_overrides:
            call = call.with_gradient(self.gradient_overrides[call.type])
        scope = scopes.of(self)
        wanted = call.type.lstrip("_") if name is None else as_name(name)
        name = self._claim_name(wanted, scope.prefix)
        if scope.controls:
            # The ops inside a branch, loop or call do not wait for inputs that they do not use.
            brought = () if call.definition.function_attrs else inputs
            controls = [*controls, *placement.needed_controls(scope.controls, brought)]
        controls = list(dict.fromkeys(controls)) if controls else ()
        encoded, device = call.c, scope.device
        if scope.colocated or scope.device_functions:
            try:
                encoded, device = placement.place(call, name, scope)
            except BaseException:
                self._release_name(name, wanted, scope.prefix)
                raise
        edges = [edge.native for edge in inputs]
        waits_for = [op.native for op in controls] if controls else NULL
        with self.lock:
            pointer = lib.tfc_add_operation(
                self.native,
                encoded,
                name.encode(),
                edges,
                device.encode(),
                waits_for,
                len(controls),
                value,
                self._status,
            )
            if not pointer:
                self._release_name(name, wanted, scope.prefix)
                raise ValueError(f"Cannot add {call.type} {name!r}: {error_of(self._status)}")
            op = self._by_pointer[pointer] = self._by_name[name] = Operation(
                self, pointer, name, call.type, call.output_dtypes
            )
            op.call, op._inputs, op._control_inputs, op.origin = call, tuple(inputs), controls, user_line()
            self._operations.append(op)
            op._version = self.version = self.version + 1
        for block in scope.controls:
            block.made_inside.add(op)
        return op


def _require_valid(full_name: str, given: str) -> None:
    if not _VALID_NAME.fullmatch(full_name):
        raise ValueError(f"{given!r} is not a valid name: use letters, digits and ./_-, and start with no /_-")
