"""A graph as Python objects that a rewrite can search and change.

Each method takes time in proportion to what it visits or changes, so a rewrite that looks at each node once is linear.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Collection, Container, Iterable, Iterator

import numpy as np

from ..core import dtypes, shapes
from ..core.arrays import Array, as_array
from ..core.graph.graph import Graph
from ..core.native import protos
from ..core.native.protos import Message
from ..core.opdefs import attrs, traits
from ..core.opdefs.definitions import OpDef, op_def
from ..core.shapes import Shape
from ..core.tensor import Tensor
from ..core.traversal import sorted_after
from .edges import CONTROL, Edge, unused_name

IDENTITIES = frozenset({"Identity", "IdentityN"})


class Node:
    """`proto` holds the attributes and the device, and is not copied from the NodeDef that the node was read from.

    `inputs` has the edges that carry values, and `controls` the others. Change them through the FlatGraph.
    """

    __slots__ = ("array", "controls", "inputs", "name", "op", "proto")

    def __init__(self, proto: Message, inputs: tuple[Edge, ...] = (), controls: tuple[Edge, ...] = ()) -> None:
        self.proto, self.inputs, self.controls = proto, inputs, controls
        self.name: str = proto.name
        self.op: str = proto.op
        self.array: Array | None = None  # the value of a new Const, which enters a message only when it is written

    def __repr__(self) -> str:
        return f"<{self.op} {self.name!r}>"

    @property
    def attr(self) -> Message:
        return self.proto.attr

    @property
    def output(self) -> Edge:
        """The first one."""
        return Edge(self.name)

    @property
    def control(self) -> Edge:
        return Edge(self.name, CONTROL)

    def get(self, name: str, default: object = None) -> Message:
        """An attribute as `attrs.decode` gives it, or its default. `attr[name]` would create one that is absent."""
        if name in self.attr:
            return attrs.decode(self.attr[name])
        if default is None and self.op:
            with contextlib.suppress(ValueError):  # it calls a function by name
                return op_def(self.op).defaults.get(name)
        return default

    def drop_attrs(self, *names: str) -> None:
        for name in names:
            self.attr.pop(name, None)


UNKNOWN = Node(protos.NodeDef())  # it has no type and no inputs, so a pattern simply fails to match it


class FlatGraph:
    """Nodes by name. An edge may come from none of them: a function's argument does, and so may one in a damaged file.

    `roots` are the edges that are fed or fetched, and the control edges of the nodes that are run. A rewrite leaves
    each with its name and its value, and assumes nothing about the value, as it may be fed.
    """

    def __init__(
        self, node_defs: Iterable[Message], functions: dict[str, Message] | None = None, roots: Iterable[Edge] = ()
    ) -> None:
        self.nodes: dict[str, Node] = {}
        self.functions = {} if functions is None else functions  # shared with the bodies of those functions
        self.reserved: set[str] = set()  # names that no new node may get
        self.inferred: Graph | None = None  # the same nodes in TensorFlow, after `infer_shapes`
        self._roots: dict[str, set[int]] = {}
        self._index: dict[str, dict[int, dict[Node, None]]] | None = None  # the readers by node and port, once asked
        self.add_roots(roots)
        for node in map(Node, node_defs):
            if self.nodes.setdefault(node.name, node) is not node:
                raise ValueError(f"The graph has two nodes named {node.name!r}")
        for node in self:
            node.inputs = edges = tuple(map(self.edge, node.proto.input))
            if edges and edges[-1].port == CONTROL:
                node.inputs = tuple([edge for edge in edges if edge.port != CONTROL])
                node.controls = tuple([edge for edge in edges if edge.port == CONTROL])

    # Searching

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    def of_type(self, *op_types: str) -> list[Node]:
        return [node for node in self if node.op in op_types]

    def definition(self, node: Node) -> OpDef:
        return OpDef(self.functions[node.op].signature) if node.op in self.functions else op_def(node.op)

    def has_frames(self) -> bool:
        """Whether there is an old-style loop or branch, in which a node without inputs needs a control input."""
        return any(node.op in traits.BRANCHES for node in self)

    def in_order(self, nodes: Collection[Node] | None = None) -> list[Node]:
        """These nodes, or all, each after its inputs, short of the back edges of old-style loops."""

        def sources_of(node: Node) -> list[Node]:
            edges = () if node.op in traits.CLOSES_LOOP else node.inputs + node.controls
            return [self.nodes.get(edge.node, UNKNOWN) for edge in edges]

        # Reversed, so that independent nodes keep their order.
        return sorted_after(reversed(list(self if nodes is None else nodes)), sources_of)

    @property
    def roots(self) -> list[Edge]:
        return [Edge(name, port) for name, ports in self._roots.items() for port in ports]

    def add_roots(self, edges: Iterable[Edge]) -> None:
        for name, port in edges:
            self._roots.setdefault(name, set()).add(port)

    def is_root(self, node: Node) -> bool:
        return node.name in self._roots

    def readers(self, edge: Edge) -> list[Node]:
        """The nodes with this edge among their inputs or controls. Unused ones count until the graph is pruned."""
        return list(self._readers()[edge.node].get(edge.port, ()))

    def users(self, node: Node) -> list[Node]:
        """The nodes that read any output of this one, or wait for it."""
        return list({user: None for readers in self._readers()[node.name].values() for user in readers})

    def sole_reader(self, node: Node) -> Node:
        """The node that could absorb this one, as its one input is the only use. Else `UNKNOWN`."""
        ports = [readers for readers in self._readers()[node.name].values() if readers]
        if self.is_root(node) or len(ports) != 1 or len(ports[0]) != 1:
            return UNKNOWN
        (reader,) = ports[0]
        return reader if [edge.node for edge in reader.inputs].count(node.name) == 1 else UNKNOWN

    def source(self, edge: Edge, through: Container[str] = IDENTITIES, past_roots: bool = False) -> Edge:
        """The edge whose value this one hands on."""
        for _ in self.nodes:  # a damaged graph may have a cycle
            node = self.nodes.get(edge.node, UNKNOWN)
            is_open = past_roots or edge.port not in self._roots.get(edge.node, ())
            if not (node.op in through and is_open and 0 <= edge.port < len(node.inputs)):
                break
            edge = node.inputs[edge.port]
        return edge

    def producer(
        self, node: Node, position: int, through: Container[str] = IDENTITIES, past_roots: bool = False
    ) -> Node:
        """The node of an input's `source`, or `UNKNOWN`."""
        if position >= len(node.inputs):
            return UNKNOWN
        return self.nodes.get(self.source(node.inputs[position], through, past_roots).node, UNKNOWN)

    def value(self, edge: Edge, past_roots: bool = False) -> Array | None:
        """The array, not to be changed, of an edge whose `source` is a Const that cannot be fed."""
        node = self.nodes.get(self.source(edge, past_roots=past_roots).node, UNKNOWN)
        if node.op != "Const" or (self.is_root(node) and not past_roots):
            return None
        if node.array is not None:
            return node.array
        tensor = node.attr["value"].tensor
        dtype, content = dtypes.from_enum(tensor.dtype), tensor.tensor_content
        if content and dtype is not dtypes.string:
            return np.frombuffer(content, dtype.numpy).reshape([dim.size for dim in tensor.tensor_shape.dim])
        return Tensor.from_proto(tensor).copied_array()

    def shape(self, edge: Edge) -> Shape:
        """That of a constant, or else the inferred one, or else the one that the file states."""
        node = self.nodes.get(edge.node, UNKNOWN)
        if node.array is not None:
            return node.array.shape
        if node.op == "Const" and "value" in node.attr:
            return shapes.from_proto(node.attr["value"].tensor.tensor_shape)
        if self.inferred:
            with contextlib.suppress(KeyError):  # a new node
                return self.inferred.get_tensor_by_name(f"{edge.node}:{edge.port}").static_shape
        stated: list[Shape] = node.get("_output_shapes") or []
        return stated[edge.port] if edge.port < len(stated) else None

    def set_shape(self, node: Node, shape: Shape) -> Node:
        """States the shape of a new node's one output, for the rewrites that follow."""
        node.attr["_output_shapes"].CopyFrom(attrs.encode("list(shape)", [shape], node.name))
        return node

    def needed(self, roots: Iterable[Edge] | None = None) -> dict[str, set[int]]:
        """The names of the nodes that these edges need, or else the roots, and for each IdentityN its ports in use.

        An IdentityN, which is what an inlined call leaves behind, needs only the inputs whose outputs are used.
        """
        used: dict[str, set[int]] = {}
        pending = list(self.roots if roots is None else roots)
        while pending:
            name, port = pending.pop()
            node = self.nodes.get(name, UNKNOWN)
            if node.op == "IdentityN":
                ports = {*range(len(node.inputs))} if port == CONTROL else {port}
                pending += () if name in used else node.controls
                pending += [node.inputs[port] for port in ports - used.setdefault(name, set())]
                used[name] |= ports
            elif name not in used and node is not UNKNOWN:
                used[name] = set()
                pending += node.inputs + node.controls
        return used

    def _readers(self) -> dict[str, dict[int, dict[Node, None]]]:
        if self._index is None:
            self._index = collections.defaultdict(dict)
            for node in self:
                for name, port in node.inputs + node.controls:
                    self._index[name].setdefault(port, {})[node] = None
        return self._index

    # Changing

    def fresh_name(self, name: str) -> str:
        return unused_name(name, self.nodes, self.reserved)

    def insert(self, node: Node, inputs: Iterable[Edge], controls: Iterable[Edge] = ()) -> Node:
        """Takes in a node that has a fresh name, such as one from another graph."""
        self.nodes[node.name], node.inputs, node.controls = node, (), ()
        self.connect(node, inputs, controls)
        return node

    def add(self, name: str, op: str, inputs: Iterable[Edge] = (), /, device: str = "", **attributes: object) -> Node:
        """A new node under a name like this one. An attribute is a Python value or another node's AttrValue."""
        node = self.insert(Node(protos.NodeDef(name=self.fresh_name(name), device=device)), ())
        return self.replace(node, op, inputs, **attributes)

    def add_constant(self, name: str, value: object, controls: Iterable[Edge] = ()) -> Node:
        node = self.insert(Node(protos.NodeDef(name=self.fresh_name(name))), (), controls)
        return self.make_constant(node, value)

    def replace(self, node: Node, op: str, inputs: Iterable[Edge] = (), /, **attributes: object) -> Node:
        """Makes the node another op. It keeps its name, its device and its controls, and so its readers too."""
        node.op, node.array, node.proto = op, None, protos.NodeDef(device=node.proto.device)
        for key, value in attributes.items():
            kind = op_def(op).kinds.get(key) or attrs.guess_kind(value)
            node.attr[key].CopyFrom(attrs.encode(kind, value, key))
        self.connect(node, inputs)
        return node

    def make_constant(self, node: Node, value: object, dtype: dtypes.DType | None = None) -> Node:
        """As `replace`. The array is not copied. Only a quantized one needs `dtype`."""
        array, own = as_array(value)
        self.replace(node, "Const").array = array
        node.attr["dtype"].type = (dtype or own).enum
        return node

    def connect(self, node: Node, inputs: Iterable[Edge] | None = None, controls: Iterable[Edge] | None = None) -> None:
        """Gives the node other inputs, other controls, or both."""
        before = node.inputs + node.controls
        node.inputs = node.inputs if inputs is None else tuple(inputs)
        node.controls = node.controls if controls is None else tuple(dict.fromkeys(controls))
        if self._index is not None:
            for name, port in before:
                self._index[name][port].pop(node, None)
            for name, port in node.inputs + node.controls:
                self._index[name].setdefault(port, {})[node] = None

    def set_input(self, node: Node, position: int, edge: Edge) -> None:
        self.connect(node, (*node.inputs[:position], edge, *node.inputs[position + 1 :]))

    def replace_readers(self, old: Edge, new: Edge) -> None:
        """Makes all that read `old` read `new`, except the node of `new`. For a root, `replace` its node instead."""
        if old.port in self._roots.get(old.node, ()):
            raise ValueError(f"{old} is fed or fetched, so its readers have to stay")
        for node in self.readers(old):
            if node.name != new.node:
                inputs, controls = ([new if e == old else e for e in edges] for edges in (node.inputs, node.controls))
                self.connect(node, inputs, controls)

    def remove(self, node: Node) -> None:
        self.connect(node, (), ())
        del self.nodes[node.name]

    def keep_only(self, names: Container[str]) -> None:
        self.nodes, self._index = {name: node for name, node in self.nodes.items() if name in names}, None

    def prune(self) -> None:
        """Keeps the `needed` nodes. An IdentityN keeps its ports, so an unused output becomes an empty variant."""
        self.keep_only(used := self.needed())
        needs_anchors = self.has_frames()
        for name, ports in used.items():
            node = self.nodes[name]
            if not ports or len(ports) == len(node.inputs):
                continue
            inputs, types = list(node.inputs[: max(ports) + 1]), node.attr["T"].list.type
            node.drop_attrs("_output_shapes")
            del types[len(inputs) :]
            if gaps := set(range(len(inputs))) - ports:
                nothing = self.add(f"{name}/left_out", "OptionalNone")
                self.connect(nothing, controls=[inputs[-1].control] if needs_anchors else ())
                for port in gaps:
                    inputs[port], types[port] = nothing.output, dtypes.variant.enum
            self.connect(node, inputs)

    # Reading and writing messages

    def edge(self, reference: str) -> Edge:
        return Edge.parse(reference)

    def reference(self, edge: Edge) -> str:
        return str(edge)

    def write(self, node_defs: Message, nodes: Iterable[Node] | None = None) -> None:
        """Appends these nodes, or all, to a repeated field such as `GraphDef.node`."""
        for node in self if nodes is None else nodes:
            proto = node_defs.add()
            proto.CopyFrom(node.proto)
            proto.name, proto.op, proto.input[:] = node.name, node.op, map(self.reference, node.inputs + node.controls)
            if node.array is not None:
                tensor = proto.attr["value"].tensor
                tensor.dtype = proto.attr["dtype"].type
                shapes.fill_proto(tensor.tensor_shape, node.array.shape)
                if tensor.dtype == dtypes.string.enum:
                    tensor.string_val.extend(node.array.flat)
                else:
                    tensor.tensor_content = node.array.tobytes()
