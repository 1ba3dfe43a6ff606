"""Refuses calls that an OpDef allows, but that end the process inside the op's shape function or kernel.

What is not known before a run passes. docs/crashes.md lists these rules, and what they cannot catch.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

from .. import dtypes, shapes
from ..arrays import Array
from ..native import library, protos
from ..native.bindings import LIBRARY_VERSION
from .attrs import Attrs


class Described(Protocol):
    """What is known of an op's input before the op runs."""

    is_tensor: ClassVar[bool]
    dtype: dtypes.DType

    @property
    def static_shape(self) -> shapes.Shape: ...

    def known_array(self) -> Array | None: ...


_Attr: TypeAlias = Callable[[str], Any]  # reads an attribute by its name
_Test: TypeAlias = Callable[[Sequence[Described], _Attr], bool]
_ONE = frozenset({1, None})  # the sizes in what may be a single element


class _Rule(NamedTuple):
    op_types: str  # a pattern
    demand: str
    holds: _Test
    applies: Callable[[_Attr], bool] = lambda attr: True


def _shapes(holds: Callable[[tuple[int | None, ...]], bool], *places: int | slice) -> _Test:
    """A test of the inputs at these places, as far as their rank is known."""
    spans = [place if isinstance(place, slice) else slice(place, place + 1) for place in places]

    def test(inputs: Sequence[Described], _: _Attr) -> bool:
        for span in spans:  # quicker than `all` for so few
            for value in inputs[span]:
                shape = value.static_shape
                if shape is not None and not holds(shape):
                    return False
        return True

    return test


def _rank(allowed: Container[int], *places: int | slice) -> _Test:
    return _shapes(lambda shape: len(shape) in allowed, *places)


def _single(*places: int | slice) -> _Test:
    return _shapes(_ONE.issuperset, *places)


@functools.lru_cache(maxsize=1024)
def _contents(handle_data: bytes) -> tuple[dtypes.DType | None, shapes.Shape]:
    """The dtype and shape of the variable behind a handle."""
    for held in protos.HANDLE_DATA.FromString(handle_data).shape_and_type:
        if held.dtype:
            return dtypes.from_enum(held.dtype), shapes.from_proto(held.shape)
    return None, None


def _held(handle: Described) -> tuple[dtypes.DType | None, shapes.Shape]:
    return _contents(getattr(handle, "handle_data", b""))


def _variables_are_of_t(inputs: Sequence[Described], attr: _Attr) -> bool:
    for value in inputs:
        if value.dtype is not dtypes.resource:  # the variables come first
            break
        if _held(value)[0] not in (attr("T"), None):
            return False
    return True


def _batches_match(inputs: Sequence[Described], attr: _Attr) -> bool:
    count, held, indices = attr("batch_dims"), _held(inputs[0])[1], inputs[1].static_shape
    return held is None or (count < len(held) and shapes.compatible(held[:count], indices and indices[:count]))


def _batch_dims_exist(inputs: Sequence[Described], attr: _Attr) -> bool:
    return inputs[1].static_shape is None or abs(attr("batch_dims")) <= len(inputs[1].static_shape)


def _known_numbers(value: Described) -> list[int]:
    """An input's elements, or none if only a run can tell them."""
    known = value.known_array()
    return [] if known is None else known.ravel().tolist()


def _no_zero(place: int) -> _Test:
    return lambda inputs, _: 0 not in _known_numbers(inputs[place])


def _has_fft_length(inputs: Sequence[Described], _: _Attr) -> bool:
    signal, lengths = inputs
    return _known_numbers(lengths)[-1:] != [0] or 0 in (signal.static_shape or ())


def _has_samples(inputs: Sequence[Described], _: _Attr) -> bool:
    """The kernels leave their result unwritten if the input is empty."""
    shape, lengths = inputs[0].static_shape or (), _known_numbers(inputs[1])
    return not lengths or 0 in lengths or 0 not in shape or 0 in shape[: -len(lengths)]


def _not_negative(place: int) -> _Test:
    return lambda inputs, _: min(_known_numbers(inputs[place]), default=0) >= 0


def _ragged_ranks_add_up(inputs: Sequence[Described], attr: _Attr) -> bool:
    rank, indices = attr("OUTPUT_RAGGED_RANK") - attr("PARAMS_RAGGED_RANK") + 1, inputs[-1].static_shape
    return rank >= 0 if indices is None else rank == len(indices)


def _is_flat(shape: tuple[int | None, ...]) -> bool:
    return len(shape) == 1 or _ONE.issuperset(shape)


def _is_no_scalar(serialized: bytes, _: _Attr) -> bool:
    return bool(protos.coerce(protos.TensorProto, serialized).tensor_shape.dim)


def _is_batched(attr: _Attr) -> bool:
    return attr("batch_dims") != 0


_SOME, _SEVERAL = range(1, shapes.MAX_RANK + 1), range(2, shapes.MAX_RANK + 1)
_CONV_2D = "Conv2D|DepthwiseConv2dNative"
_COMBINER = "XlaSparseDenseMatmulCustomCombinerOnTcGradWith"
_INPUT_RULES = [
    _Rule("Resource((Sparse)?Apply|ScatterNd|StridedSlice).*", "values of the variable's dtype", _variables_are_of_t),
    _Rule("ResourceScatterNd.*|ScatterNdNonAliasingAdd", "`indices` of rank 1 or more", _rank(_SOME, 1)),
    _Rule("ResourceApply(Add|Power)Sign", "a scalar `sign_decay`", _single(4)),
    _Rule("ScatterDiv", "divisors other than 0", _no_zero(2), lambda attr: attr("T").is_integer),
    _Rule("ResourceGather", "a variable with the `batch_dims` of `indices`, and one more", _batches_match, _is_batched),
    _Rule("GatherV2", "`batch_dims` within the rank of `indices`", _batch_dims_exist, _is_batched),
    _Rule("SplitV", "a vector as `size_splits`", _rank([1], 1)),
    _Rule("SplitV", "int32 or int64 sizes", lambda xs, _: xs[1].is_tensor, lambda a: a("Tlen") is dtypes.int8),
    _Rule("ConjugateTranspose", "strings of rank 2 or more", _rank(_SEVERAL, 0), lambda a: a("T") is dtypes.string),
    _Rule("I?RFFT([23]D)?", "an `fft_length` that does not end in 0", _has_fft_length),
    _Rule("I?RFFT([23]D)?", "some samples to transform", _has_samples),
    _Rule("FusedPadConv2D", "an `input` of rank 4", _rank([4], 0)),
    _Rule("LSTMBlockCell(Grad)?", "matrices as `x`, `cs_prev`, `h_prev` and `w`", _rank(_SEVERAL, slice(4))),
    _Rule("LSTMBlockCell(Grad)?", "a vector as `b`", _rank(_SOME, 7)),
    _Rule("LSTMBlockCellGrad", "matrices as gates and gradients", _rank(_SEVERAL, slice(8, None))),
    _Rule(f"({_CONV_2D})BackpropInput", "a `filter` and a gradient of rank 4", _rank([4], 1, 2)),
    _Rule(f"({_CONV_2D})BackpropFilter", "an `input` and a gradient of rank 4", _rank([4], 0, 2)),
    _Rule("Conv3DBackpropInputV2", "a `filter` and a gradient of rank 5", _rank([5], 1, 2)),
    _Rule("Conv3DBackpropFilterV2", "an `input` and a gradient of rank 5", _rank([5], 0, 2)),
    _Rule(f"({_CONV_2D})BackpropInput|Conv3DBackpropInputV2", "a vector as `input_sizes`", _rank([1], 0)),
    _Rule(f"({_CONV_2D})BackpropFilter|Conv3DBackpropFilterV2", "a vector as `filter_sizes`", _rank([1], 1)),
    _Rule(f"({_CONV_2D})BackpropInput|Conv3DBackpropInputV2", "no negative `input_sizes`", _not_negative(0)),
    _Rule("Conv2DBackpropFilter", "no 0 in `filter_sizes`", _no_zero(1)),
    _Rule("QuantizedDepthwiseConv2D", "a scalar input range", _single(2, 3)),
    _Rule("QuantizedDepthwiseConv2DWithBias.*", "a scalar input range", _single(3, 4)),
    _Rule("CombinedNonMaxSuppression", "`scores` of rank 3", _rank([3], 1)),
    _Rule("LRNGrad", "inputs of rank 4", _rank([4], slice(3))),
    _Rule("QuantizedInstanceNorm", "an `x` of rank 4", _rank([4], 0)),
    _Rule("Dequantize", "vectors as ranges", _shapes(_is_flat, 1, 2), lambda attr: attr("axis") != -1),
    _Rule("RequantizePerChannel", "a scalar output range", _single(3, 4)),
    _Rule("FakeQuantWithMinMaxVarsPerChannelGradient", "`inputs` of rank 1 or more", _rank(_SOME, 1)),
    _Rule(
        "StatefulRandomBinomial", "int32 sizes", lambda xs, _: xs[2].dtype is dtypes.int32 or xs[2].static_shape == (0,)
    ),
    _Rule("ParseExample", "scalar keys", lambda xs, attr: _single(slice(2, len(xs) - attr("Ndense")))(xs, attr)),
    _Rule("(Stateless)?Case", "a scalar `branch_index`", _single(0)),
    _Rule("TensorListGetItem", "a scalar `index`", _single(1)),
    _Rule("QueueDequeueMany(V2)?", "a scalar `n`", _single(1)),
    _Rule("ResourceAccumulator(ApplyGradient|SetGlobalStep)", "a scalar step", _single(1)),
    _Rule("MultiDeviceIterator(Init|GetNextFromShard)", "scalars", _single(slice(1, 3))),
    _Rule("DeserializeIterator", "a vector as `serialized`", _rank([1], 1)),
    _Rule("RaggedGather", "OUTPUT_RAGGED_RANK = PARAMS_RAGGED_RANK + rank(indices) - 1", _ragged_ranks_add_up),
    _Rule("RaggedTensorToVariantGradient", "a vector as `dense_values_shape`", _rank([1], 2)),
    _Rule("BoostedTreesAggregateStats", "a vector as `node_ids`", _rank(_SOME, 0)),
    _Rule("BoostedTrees(ExampleDebugOutputs|Predict)", "features of rank 1 or more", _rank(_SOME, slice(1, None))),
    _Rule("BoostedTreesTrainingPredict", "features of rank 1 or more", _rank(_SOME, slice(3, None))),
    _Rule("XlaDynamicSlice", "a vector as `start_indices`", _rank([1], 1)),
    _Rule("XlaSparseGradientsStack", "matrices", _rank(_SEVERAL, slice(None))),
    _Rule(_COMBINER + "CsrInput", "matrices as `activation_gradients` and tables", _rank(_SEVERAL, 9, 10)),
    _Rule(_COMBINER + ".*AndCsrInput", "matrices as `activation_gradients` and tables", _rank(_SEVERAL, 9, 12)),
]
if library.release(LIBRARY_VERSION) < (2, 22):
    _INPUT_RULES.append(_Rule("(Conjugate)?Transpose", "no negative axis in this release", _not_negative(1)))
_FOUR_STRIDES = "strides", lambda strides, _: len(strides) == 4 and min(strides) > 0, "must be 4 positive numbers"
_A_SHAPE_EACH = "dense_shapes", lambda listed, attr: len(listed) == len(attr("dense_keys")), "must match 'dense_keys'"
_ATTR_RULES: dict[str, tuple[str, Callable[[Any, _Attr], bool], str]] = {
    "Conv2DBackpropFilter": _FOUR_STRIDES,
    "Conv2DBackpropInput": _FOUR_STRIDES,
    "DepthwiseConv2dNativeBackpropFilter": _FOUR_STRIDES,
    "DepthwiseConv2dNativeBackpropInput": _FOUR_STRIDES,
    "Conv": ("batch_dims", lambda count, _: count >= 0, "must not be negative"),
    "DecodeWav": ("desired_channels", lambda count, _: count < 2**16, "must be below 65536, as in any WAV file"),
    "CustomAggregator": ("num_bins", lambda count, _: count >= 0, "must not be negative"),
    "ExperimentalParseExampleDataset": _A_SHAPE_EACH,
    "ParseExampleDataset": _A_SHAPE_EACH,
    "ParseExampleDatasetV2": _A_SHAPE_EACH,
    "QuantizeAndDequantizeV3": ("axis", lambda axis, _: axis >= -1, "must be at least -1"),
    "SplitDedupData": ("tuple_mask", _is_no_scalar, "must be a matrix, as a serialized TensorProto"),
    "XlaCallModule": ("Sout", lambda listed, attr: len(listed) <= len(attr("Tout")), "must not be longer than 'Tout'"),
}
_COMPILER_ONLY = frozenset({"XlaLaunchV2", "XlaReplicaId"})
_ADD_A_DIMENSION = frozenset({"ExpandDims", "OneHot", "Pack"})  # too common to look at in every call


@functools.cache
def _rules_for(op_type: str) -> list[_Rule]:
    return [rule for rule in _INPUT_RULES if re.fullmatch(rule.op_types, op_type)]


def _check_inputs(op_type: str, rules: list[_Rule], attr: _Attr, inputs: Sequence[Described]) -> None:
    for rule in rules:
        if not rule.holds(inputs, attr):
            shown = ", ".join(map(_show, inputs))
            raise ValueError(f"{op_type} needs {rule.demand}, but is called with input shapes {shown}")


def _show(value: Described) -> str:
    if value.dtype is not dtypes.resource:
        return f"{value.static_shape} of {value.dtype.name}"
    dtype, shape = _held(value)
    return f"{shape} of {dtype.name} in a variable" if dtype else "a resource"


def _check_attrs(op_type: str, attr: _Attr) -> None:
    if op_type in _ATTR_RULES:
        name, holds, demand = _ATTR_RULES[op_type]
        if not holds(attr(name), attr):
            raise ValueError(f"Attribute {name!r} of {op_type} {demand}, but is {attr(name)!r}")


def check_attrs(op_type: str, attrs: Attrs) -> None:
    _check_attrs(op_type, attrs.__getitem__)


def inputs_check(op_type: str, attrs: Attrs) -> Callable[[Sequence[Described]], None] | None:
    """What has to see the flat inputs of each such op before TensorFlow does. Most ops need nothing."""
    rules = [rule for rule in _rules_for(op_type) if rule.applies(attrs.__getitem__)]
    return functools.partial(_check_inputs, op_type, rules, attrs.__getitem__) if rules else None


def check_ops(ops: Iterable[Any]) -> None:
    """Checks the Operations that a run needs. An imported one has passed no check yet."""
    for op in ops:
        try:
            check_can_run_at_once(op.type)
            if op.type in _ATTR_RULES:
                _check_attrs(op.type, op.get_attr)
            if rules := _rules_for(op.type):
                _check_inputs(op.type, [rule for rule in rules if rule.applies(op.get_attr)], op.get_attr, op.inputs)
            if op.type in _ADD_A_DIMENSION and len(op.inputs[0].static_shape or ()) == shapes.MAX_RANK:
                raise ValueError(f"A shape has at most {shapes.MAX_RANK} dimensions, and {op.type} would add one more")
        except ValueError as error:
            raise ValueError(f"Cannot run {op.name!r}: {error}") from None


def check_can_run_at_once(op_type: str) -> None:
    if op_type in _COMPILER_ONLY:
        raise ValueError(f"{op_type} is a part of compiled computations and cannot run outside one")
