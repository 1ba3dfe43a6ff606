"""The roles of an op's outputs, from those of its inputs."""

from __future__ import annotations

import math
import types
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from ...core import dtypes
from ...core.arrays import Array
from ...core.graph.feeding import inferred_value
from ...core.graph.graph import Graph
from ...core.graph.operation import Output
from ...core.opdefs import traits
from ..flat_graph import Node
from . import op_kinds
from .roles import BATCH, SHARED, UNTRACED, Mixed, Role, Rows, Sizes

Labels = Sequence[Hashable]  # a name for each axis, as in an einsum


class NoRuleError(Exception):
    """The op, or this use of it, is not understood."""


class Step:
    """A node whose inputs are all shared, rows or sizes, and not all shared."""

    def __init__(self, node: Node, roles: Sequence[Role], inferred: Graph) -> None:
        self.node, self.roles, self._inferred = node, roles, inferred

    def tensor(self, position: int | None) -> Output:
        """An input, or with None the first output."""
        edge = self.node.output if position is None else self.node.inputs[position]
        return self._inferred.get_tensor_by_name(f"{edge.node}:{edge.port}")

    def shape(self, position: int | None) -> Sequence[int | None]:
        if (shape := self.tensor(position).static_shape) is None:
            raise NoRuleError
        return shape

    def sizes(self, position: int | None) -> list[int]:
        if None in (shape := self.shape(position)):
            raise NoRuleError
        return [size or 0 for size in shape]

    def axes(self, position: int | None) -> list[int]:
        return list(range(len(self.shape(position))))

    def value(self, position: int) -> Array:
        if not isinstance(self.roles[position], Rows) and (value := inferred_value(self.tensor(position))) is not None:
            return value.copied_array()
        raise NoRuleError

    def marks(self, position: int) -> Array:
        role = self.roles[position]
        if isinstance(role, Rows):
            raise NoRuleError
        return role.marks if isinstance(role, Sizes) else np.zeros(self.sizes(position), bool)

    def row_axis(self, position: int = 0) -> int:
        if not isinstance(role := self.roles[position], Rows):
            raise NoRuleError
        return role.axis

    def mixed(self, how: str = "works across the rows") -> Mixed:
        return Mixed(f"{self.node.op} {self.node.name!r} {how}")

    def follow(self, inputs: dict[int, Labels], output: Labels) -> Role:
        """For an op that treats alike all places along each axis that the output has. Other inputs are settings."""
        found = set()
        for position, role in enumerate(self.roles):
            if isinstance(role, Sizes):
                return self.mixed("uses the number of rows")
            if isinstance(role, Rows):
                if position not in inputs:
                    return self.mixed()
                found.add(inputs[position][role.axis])
        label = found.pop()
        if found or output.count(label) != 1:
            return self.mixed()
        for position, labels in inputs.items():
            if labels.count(label) > 1:
                return self.mixed()
            if label in labels and self.roles[position] is SHARED and self.sizes(position)[labels.index(label)] != 1:
                return self.mixed("has a value for each place in the batch")
        return Rows(output.index(label))

    def keeping(self, axes: Sequence[int], worked_on: Sequence[int], position: int = 0) -> Role:
        """For an op that leaves the axes of one input in their places."""
        changed = {axis % len(axes) for axis in worked_on}
        return self.follow({position: axes}, [None if axis in changed else axis for axis in axes])


def roles_after(step: Step) -> Role | list[Role]:
    """One for all outputs, or one for each."""
    op = step.node.op
    if op.startswith("Stateless") and op not in traits.FUNCTIONAL_CONTROL_FLOW:
        return step.mixed("draws random numbers by the place in the batch")
    if op in _TAKE_A_SHAPE or any(isinstance(role, Rows) for role in step.roles):
        if op not in _RULES:
            raise NoRuleError
        return _RULES[op](step)
    if (marks := _marks_after(step)) is None:
        return step.mixed("uses the number of rows")
    return [Sizes(np.asarray(part)) if part.any() else SHARED for part in (marks if op == "Unpack" else [marks])]


def _marks_after(step: Step) -> Array | None:
    """For arithmetic on shapes. None if the result is not proportional to the number of rows."""
    op, marks, count = step.node.op, step.marks, len(step.roles)
    settings_are_shared = all(role is SHARED for role in step.roles[1:])
    if op in ("Identity", "StopGradient") or (op == "Cast" and step.node.get("DstT") in (dtypes.int32, dtypes.int64)):
        return marks(0)
    if op == "Pack":
        return np.stack([marks(position) for position in range(count)], step.node.get("axis"))
    if op == "ConcatV2":
        return np.concatenate([marks(position) for position in range(count - 1)], step.value(count - 1).item())
    if op == "Mul" and not (marks(0) & marks(1)).any():
        return np.asarray(marks(0) | marks(1))
    if op == "Equal" and (marks(0) == marks(1)).all():
        return np.zeros((), bool)
    if op in ("Reshape", "ExpandDims", "Squeeze") and settings_are_shared:
        return marks(0).reshape(step.sizes(None))
    if settings_are_shared and marks(0).ndim == 1:
        if op == "Unpack":
            return marks(0)
        if op == "GatherV2":
            return np.asarray(marks(0).take(step.value(1), mode="clip"))
        if op == "Prod" and step.value(1).size and marks(0).sum() == 1:
            return np.ones(step.sizes(None), bool)
        if op == "Slice":
            return marks(0)[step.value(1).item() :][: step.sizes(None)[0]]
        if op == "StridedSlice":
            return np.asarray(marks(0)[tuple(_index(step))])
    if op in op_kinds.BOUNDED:
        return None
    raise NoRuleError


def _index(step: Step) -> list[int | slice | types.EllipsisType | None]:
    """That of a StridedSlice, as NumPy writes it."""
    index: list[int | slice | types.EllipsisType | None] = []
    for place, (begin, end, stride) in enumerate(zip(*[step.value(at).tolist() for at in (1, 2, 3)], strict=True)):
        is_ellipsis, is_new, shrinks, from_start, to_end = (
            step.node.get(f"{name}_mask") >> place & 1
            for name in ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
        )
        part = slice(None if from_start else begin, None if to_end else end, stride)
        index.append(... if is_ellipsis else None if is_new else begin if shrinks else part)
    return index


def _from_end(axes: Sequence[int]) -> list[int]:
    return [axis - len(axes) for axis in axes]


def _elementwise(step: Step) -> Role:
    if len(step.roles) == 1:
        return step.roles[0]
    inputs: dict[int, Labels] = {position: _from_end(step.axes(position)) for position in range(len(step.roles))}
    output = max(inputs.values(), key=len)
    if step.node.op == "Select":  # its condition lines up with the first axes
        inputs[0] = output[: len(inputs[0])]
    return step.follow(inputs, output)


def _reduction(step: Step) -> Role:
    axes = step.axes(0)
    reduced = {axis % len(axes) for axis in step.value(1).ravel().tolist()} if axes else set()
    if step.node.op == "All" and len(reduced) == len(axes):
        return step.mixed()._replace(is_every=True)
    if step.node.get("keep_dims"):
        return step.keeping(axes, list(reduced))
    return step.follow({0: axes}, [axis for axis in axes if axis not in reduced])


def _is_channels_first(step: Step) -> bool:
    return "data_format" in step.node.attr and step.node.attr["data_format"].s.startswith(b"NC")


def _on_last_axes(step: Step) -> Role:
    axes = step.axes(0)
    return step.keeping(axes, axes[1:] if _is_channels_first(step) else axes[-op_kinds.ON_LAST_AXES[step.node.op] :])


def _on_images(step: Step) -> Role:
    axes = step.axes(0)
    if step.row_axis() and len(axes) > (5 if "3D" in step.node.op else 4):  # a convolution may have more batch axes
        raise NoRuleError
    return step.keeping(axes, axes[1:])


def _transposed_convolution(step: Step) -> Role:
    if step.roles[1:] != [SHARED, Rows(0)] or step.marks(0).tolist() != [True, False, False, False]:
        raise NoRuleError
    return Rows(0)


def _batch_norm(step: Step) -> Role | list[Role]:
    if not step.node.get("is_training"):
        return [_on_images(step)]
    # It keeps channels apart, and so Keras 2 normalizes layers by putting the rows there.
    channel = 1 if _is_channels_first(step) else step.axes(0)[-1]
    if step.roles[0] != Rows(channel):
        return step.mixed("normalizes by the batch")
    return [step.follow({0: step.axes(0), 1: [channel], 2: [channel]}, step.axes(0))]


def _matrix_product(step: Step) -> Role:
    get = step.node.get
    left = [*_from_end(step.axes(0)[:-2]), *("ji" if get("transpose_a") or get("adj_x") else "ij")]
    right = [*_from_end(step.axes(1)[:-2]), *("kj" if get("transpose_b") or get("adj_y") else "jk")]
    return step.follow({0: left, 1: right}, [*max(left, right, key=len)[:-2], "i", "k"])


def _einsum(step: Step) -> Role:
    def labels(term: str, position: int | None) -> Labels:
        before, _, after = term.partition("...")
        return [*before, *range(len(before + after) - len(step.shape(position)), 0), *after]

    operands, _, result = step.node.attr["equation"].s.decode().replace(" ", "").partition("->")
    return step.follow({at: labels(term, at) for at, term in enumerate(operands.split(","))}, labels(result, None))


def _gather(step: Step) -> Role:
    axes, shared = step.axes(0), step.node.get("batch_dims") or 0
    if shared < 0:
        raise NoRuleError
    axis = step.value(2).item() % len(axes) if step.node.op == "GatherV2" else shared
    added = _from_end(step.axes(1)[shared:])
    return step.follow({0: axes, 1: axes[:shared] + added}, axes[:axis] + added + axes[axis + 1 :])


def _look_up(step: Step) -> Role:
    """In a table or a variable, whose values add axes at the end."""
    if step.node.get("batch_dims") or (len(step.roles) > 2 and step.shape(2)):
        raise NoRuleError
    return step.follow({1: step.axes(1)}, step.axes(1))


def _count_in_rows(step: Step) -> Role:
    labels = ["row", "value"][-len(step.axes(0)) :]
    return step.follow({0: labels, 2: labels} if isinstance(step.roles[2], Rows) else {0: labels}, ["row", "bin"])


def _inserted(axes: Sequence[int], position: int) -> Labels:
    position %= len(axes) + 1
    return [*axes[:position], None, *axes[position:]]


def _squeeze(step: Step) -> Role:
    axes = step.axes(0)
    if not (dropped := {axis % len(axes) for axis in step.node.get("squeeze_dims")}):
        if step.sizes(0)[step.row_axis()] == BATCH:
            return step.mixed("drops the axis of the rows if there is only one")
        dropped = {axis for axis in axes if step.sizes(0)[axis] == 1}
    return step.follow({0: axes}, [axis for axis in axes if axis not in dropped])


def _pack(step: Step) -> Role:
    axes = step.axes(0)
    return step.follow(dict.fromkeys(range(len(step.roles)), axes), _inserted(axes, step.node.get("axis")))


def _unpack(step: Step) -> Role:
    axes = step.axes(0)
    return step.follow({0: axes}, [axis for axis in axes if axis != step.node.get("axis") % len(axes)])


def _concat(step: Step) -> Role:
    axes, count = step.axes(0), len(step.roles) - 1
    joined = step.value(count).item() % len(axes)
    return step.follow(dict.fromkeys(range(count), axes), [None if axis == joined else axis for axis in axes])


def _slice(step: Step) -> Role:
    axis = step.row_axis()
    if step.roles[1] is not SHARED or step.marks(2).sum() > step.marks(2)[axis]:
        return step.mixed()
    whole = step.sizes(0)[axis] if step.marks(2)[axis] else -1
    return Rows(axis) if (step.value(1)[axis], step.value(2)[axis]) == (0, whole) else step.mixed()


def _strided_slice(step: Step) -> Role:
    index, axes, output = _index(step), step.axes(0), list[int | None]()
    spanned = len(axes) - sum(part is not None and part is not ... for part in index)
    rest = iter(axes)
    for part in index:
        if part is ...:
            output += [next(rest) for _ in range(spanned)]
        elif part is None:
            output.append(None)
        elif isinstance(part, slice):
            axis = next(rest)
            output.append(axis if (part.start or 0, part.stop, part.step) == (0, None, 1) else None)
        else:
            next(rest)
    return step.follow({0: axes}, [*output, *rest])


def _reshape(step: Step) -> Role:
    before, after, marked = step.sizes(0), step.sizes(None), np.flatnonzero(step.marks(1)).tolist()
    grown = [axis for axis, size in enumerate(after) if size % BATCH == 0]
    if len(grown) != 1 or marked not in ([], grown):
        raise NoRuleError
    outer_before, outer_after = math.prod(before[: step.row_axis()]), math.prod(after[: grown[0]])
    if outer_after < outer_before and after[grown[0]] != BATCH:  # interleaved, which a later Reshape may undo
        return UNTRACED
    return Rows(grown[0]) if outer_before == outer_after else step.mixed()


def _broadcast(step: Step) -> Role:
    """Of a value to a shape, in Fill and BroadcastTo."""
    value, shape = (1, 0) if step.node.op == "Fill" else (0, 1)
    role, marked = step.roles[value], np.flatnonzero(step.marks(shape)).tolist()
    if isinstance(role, Sizes) or len(marked) != 1:
        return step.mixed("uses the number of rows")
    own = marked[0] - len(step.marks(shape)) + len(step.shape(value))
    if role == Rows(own) or (role is SHARED and (own < 0 or step.sizes(value)[own] == 1)):
        return Rows(marked[0])
    return step.mixed()


def _tile(step: Step) -> Role:
    marked = np.flatnonzero(step.marks(1)).tolist()
    if step.roles[0] is SHARED and len(marked) == 1:  # each row gets whole copies
        return Rows(marked[0])
    if not isinstance(step.roles[0], Rows):
        return step.mixed("uses the number of rows")
    return step.keeping(step.axes(0), np.flatnonzero(step.value(1) != 1).tolist())


def _shape(step: Step) -> list[Role]:
    def of(position: int, role: Role) -> Role:
        if not isinstance(role, Rows) or step.node.op == "Rank":
            return SHARED
        return Sizes(np.array(True) if step.node.op == "Size" else np.equal(step.axes(position), role.axis))

    return [of(position, role) for position, role in enumerate(step.roles)]


def _parse_examples(step: Step) -> list[Role]:
    if step.follow({0: step.axes(0)}, [0]) != Rows(0):
        raise NoRuleError
    padded = step.mixed("pads a feature to the longest in the batch")
    dense: list[Role] = [padded if None in shape else Rows(0) for shape in step.node.get("dense_shapes")]
    return [UNTRACED] * (3 * len(step.node.get("sparse_types"))) + dense


_TAKE_A_SHAPE = frozenset({"BroadcastTo", "Fill", "Tile", *op_kinds.SHAPES})
_RULES: dict[str, Callable[[Step], Role | list[Role]]] = {
    **dict.fromkeys([*op_kinds.ELEMENTWISE, "Select"], _elementwise),
    **dict.fromkeys(op_kinds.REDUCTIONS, _reduction),
    **dict.fromkeys(op_kinds.ALONG_AXES, lambda step: step.keeping(step.axes(0), _named_axes(step, 1))),
    **dict.fromkeys(op_kinds.ON_LAST_AXES, _on_last_axes),
    **dict.fromkeys(op_kinds.ON_IMAGES, _on_images),
    **dict.fromkeys(op_kinds.BATCH_NORMS, _batch_norm),
    **dict.fromkeys(op_kinds.MATRIX_PRODUCTS, _matrix_product),
    **dict.fromkeys(["Gather", "GatherV2"], _gather),
    **dict.fromkeys([*op_kinds.LOOKUPS, "ResourceGather"], _look_up),
    **dict.fromkeys(op_kinds.PADS, lambda step: step.keeping(step.axes(0), step.value(1).nonzero()[0].tolist())),
    **dict.fromkeys(op_kinds.SHAPES, _shape),
    **dict.fromkeys(["BroadcastTo", "Fill"], _broadcast),
    **dict.fromkeys(["ParseExample", "ParseExampleV2"], _parse_examples),
    "ConcatV2": _concat,
    "Conv2DBackpropInput": _transposed_convolution,
    "DenseBincount": _count_in_rows,
    "Einsum": _einsum,
    "ExpandDims": lambda step: step.follow({0: step.axes(0)}, _inserted(step.axes(0), step.value(1).item())),
    "OneHot": lambda step: step.follow({0: step.axes(0)}, _inserted(step.axes(0), step.node.get("axis"))),
    "Pack": _pack,
    "Reshape": _reshape,
    "Roll": lambda step: step.keeping(step.axes(0), _named_axes(step, 2)),
    "Slice": _slice,
    "Split": lambda step: step.keeping(step.axes(1), _named_axes(step, 0), position=1),
    "SplitV": lambda step: step.keeping(step.axes(0), _named_axes(step, 2)),
    "Squeeze": _squeeze,
    "StridedSlice": _strided_slice,
    "Tile": _tile,
    "Transpose": lambda step: step.follow({0: step.axes(0)}, [at % len(step.axes(0)) for at in _named_axes(step, 1)]),
    "Unpack": _unpack,
    "Where": lambda step: step.mixed("gives the places of rows"),
}


def _named_axes(step: Step, position: int) -> list[int]:
    return list(map(int, step.value(position).flat))
