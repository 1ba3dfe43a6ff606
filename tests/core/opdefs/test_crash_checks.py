"""The calls that are refused because they would crash. A child process makes them, in case one does."""

import json
import math
import re

import numpy as np
import pytest
from helpers.support import library_is_older, run_python

import tf_cffi as tf
from tf_cffi import ops
from tf_cffi.core import shapes
from tf_cffi.core.native import protos
from tf_cffi.core.opdefs import crash_checks
from tf_cffi.core.opdefs.definitions import all_op_types

F32, F64, I32, I64 = np.float32, np.float64, np.int32, np.int64
ELEMENTS = ([tf.float32], [()])


def ones(*shape, dtype=F32):
    return tf.constant(np.ones(shape, dtype))


def variable(*shape, dtype=F32):
    return tf.Variable(ones(*shape, dtype=dtype)).handle


def after(op, then):
    with tf.control_dependencies([op]):
        return then()


def update(op, variables, *sizes):
    return lambda dtype: op(*[variable(2) for _ in range(variables)], *[ones(*shape, dtype=dtype) for shape in sizes])


def sparse_adagrad(dtype):
    return ops.resource_sparse_apply_adagrad(variable(2), variable(2), dtype(1), np.ones(1, dtype), [0])


def scatter(op):
    return lambda dtype: op(variable(2), [[0]], ones(1, dtype=dtype))


def lstm(op, *more, **attrs):
    """Calls a cell of size 1, with a scalar as the input at the given place."""
    sizes = [(1, 1), (1, 1), (1, 1), (2, 4), (1,), (1,), (1,), (4,), *more]
    return lambda place: op(*[ones(*shape * (index != place)) for index, shape in enumerate(sizes)], **attrs)


def dequeue(count):
    queue = ops.fifo_queue_v2(*ELEMENTS)
    return after(ops.queue_enqueue_v2(queue, [1.0]), lambda: ops.queue_dequeue_many_v2(queue, count, [tf.float32]))


def accumulator():
    return ops.resource_conditional_accumulator(tf.float32, ())


def dataset():
    return ops.tensor_dataset([1.0], [()])


def from_devices(buffer_size=1, shard=0):
    iterator = ops.multi_device_iterator(["/device:CPU:0"], f"iterator {buffer_size} {shard}", "", *ELEMENTS)
    incarnation = ops.multi_device_iterator_init(dataset(), iterator, buffer_size)
    return ops.multi_device_iterator_get_next_from_shard(iterator, shard, incarnation, *ELEMENTS)


def restore_iterator(change):
    iterator = ops.anonymous_iterator_v3(*ELEMENTS)
    state = after(ops.make_iterator(dataset(), iterator), lambda: ops.serialize_iterator(iterator))
    return ops.deserialize_iterator(iterator, change(state))


def ragged_gradient(shape):
    return ops.ragged_tensor_to_variant_gradient(ops.ragged_tensor_to_variant([], ones(2), False), [0], shape, F32)


def quantized(*shape, dtype=tf.quint8):
    return ops.quantize_v2(ones(*shape), 0.0, 1.0, dtype)[0]


def requantize(highest):
    return ops.requantize_per_channel(quantized(1, 1, 1, 1, dtype=tf.qint32), [0.0], [1.0], 0.0, highest)


def fake_quant_gradient(shape):
    return ops.fake_quant_with_min_max_vars_per_channel_gradient(ones(2), ones(*shape), [0.0, 0.0], [1.0, 1.0])


def combiner(op, arrange, functions):
    def call(shape):
        inputs = [[1], [1], [1], [1], [1.0], [1.0], [1], ones(1, 1, 1), [1.0], ones(1, 1), *arrange(ones(*shape))]
        return op(*inputs, 1, 1, *["function"] * functions, "table")

    return call


def ensemble():
    return ops.boosted_trees_ensemble_resource_handle_op()


def split_dedup_data(shape):
    mask = protos.TensorProto(dtype=tf.int32.enum, int_val=[0] * math.prod(shape))
    shapes.fill_proto(mask.tensor_shape, shape)
    return ops.split_dedup_data(tf.placeholder(tf.variant), I32, F32, mask.SerializeToString())


def call_module(results):
    return ops.xla_call_module([1.0], 9, "", results, [tf.float32])


def convolution_gradient(op, rank, wrong_one):
    """Calls it on images of one element, with the argument of that name replaced."""

    def call(value):
        image = np.ones([1] * rank, F32)
        given = {"sizes": [1] * rank, "image": image, "gradient": image, "strides": [1] * rank, wrong_one: value}
        first = ("sizes", "image") if "input" in op.__name__ else ("image", "sizes")
        return op(*[given[name] for name in (*first, "gradient", "strides")], "VALID")

    return call


def quantized_depthwise(op, *bias):
    image, weights = (1, 1, 1, 1), tf.qint8
    return lambda low: op(
        quantized(*image), quantized(*image, dtype=weights), *bias, low, 1.0, -1.0, 1.0, [1] * 4, "SAME"
    )


def parse_dataset(op):
    return lambda dense_shapes: op(dataset(), 1, [1.0], [], ["key"], [], dense_shapes, [F32], [(None,)])


lstm_gradient = lstm(ops.lstm_block_cell_grad, *[(1, 1)] * 8, use_peephole=False)
# By op type and a word of the message: a call of one argument, a wrong argument and a right one.
RUN = {
    "ResourceApplyGradientDescent dtype": (update(ops.resource_apply_gradient_descent, 1, (), (2,)), F64, F32),
    "ResourceApplyMomentum dtype": (update(ops.resource_apply_momentum, 2, (), (2,), ()), F64, F32),
    "ResourceApplyAdagrad dtype": (
        lambda dtype: ops.resource_apply_adagrad(variable(2), variable(2, dtype=dtype), 1.0, ones(2)), F64, F32
    ),
    "ResourceSparseApplyAdagrad dtype": (sparse_adagrad, F64, F32),
    "ResourceScatterNdAdd dtype": (scatter(ops.resource_scatter_nd_add), I64, F32),
    "ResourceScatterNdMax dtype": (scatter(ops.resource_scatter_nd_max), F64, F32),
    "ResourceScatterNdUpdate dtype": (scatter(ops.resource_scatter_nd_update), bool, F32),
    "ResourceStridedSliceAssign dtype": (
        lambda dtype: ops.resource_strided_slice_assign(variable(2), [0], [1], [1], ones(1, dtype=dtype)), F64, F32
    ),
    "ResourceScatterNdSub indices": (lambda at: ops.resource_scatter_nd_sub(variable(4), at, ones(2)), 0, [[0], [1]]),
    "ResourceApplyAddSign sign_decay": (
        lambda decay: ops.resource_apply_add_sign(variable(), variable(), 1.0, 1.0, decay, 1.0, 1.0), [1.0, 1.0], 1.0
    ),
    "ResourceGather one more": (lambda n: ops.resource_gather(variable(1, 1), [[0]], F32, batch_dims=n), 2, 1),
    "ResourceGather batch_dims": (lambda n: ops.resource_gather(variable(2, 2), [0] * n, F32, batch_dims=1), 3, 2),
    "GatherV2 batch_dims": (lambda n: ops.gather_v2(ones(1, 1), [[0]], tf.identity(1), batch_dims=n), 9, -1),
    "SplitV size_splits": (lambda sizes: ops.split_v(ones(2), sizes, 0, 1), 2, [2]),
    "ConjugateTranspose strings": (
        lambda rank: ops.conjugate_transpose(np.full([2] * rank, "a"), list(range(rank))[::-1]), 1, 2
    ),
    "RFFT fft_length": (lambda size: ops.rfft(ones(size), [0]), 4, 0),
    "RFFT samples": (lambda size: ops.rfft(ones(size), [4]), 0, 4),
    "RFFT2D fft_length": (lambda lengths: ops.rfft2d(ones(2, 2), lengths), [0, 0], [0, 2]),
    "IRFFT3D fft_length": (lambda last: ops.irfft3d(ones(2, 2, 2, dtype=np.complex64), [2, 2, last]), 0, 2),
    "FusedPadConv2D input": (
        lambda n: ops.fused_pad_conv2d(ones(*[1] * n), [[0, 0]] * 4, ones(1, 1, 1, 1), "REFLECT", [1] * 4, "SAME"), 2, 4
    ),
    "LSTMBlockCell cs_prev": (lstm(ops.lstm_block_cell), 1, None),
    "LSTMBlockCell `b`": (lstm(ops.lstm_block_cell), 7, None),
    "LSTMBlockCellGrad `w`": (lstm_gradient, 3, None),
    "LSTMBlockCellGrad gates": (lstm_gradient, 15, None),
    "CombinedNonMaxSuppression scores": (
        lambda n: ops.combined_non_max_suppression(ones(1, 1, 1, 4), ones(*[1] * n), 1, 1, 0.5, 0.5), 1, 3
    ),
    "ScatterNdNonAliasingAdd indices": (lambda at: ops.scatter_nd_non_aliasing_add(ones(4), at, ones(4)), 2, [[0]] * 4),
    "LRNGrad rank 4": (lambda n: ops.lrn_grad(ones(1, 1, 1, 1), ones(1, 1, 1, 1), ones(*[1] * n)), 1, 4),
    "QuantizedInstanceNorm rank 4": (lambda n: ops.quantized_instance_norm(quantized(*[2] * n), 0.0, 1.0), 1, 4),
    "Dequantize ranges": (lambda shape: ops.dequantize(quantized(4), -ones(*shape), ones(4), axis=0), (2, 2), (4,)),
    "RequantizePerChannel range": (requantize, [1.0, 1.0], 1.0),
    "FakeQuantWithMinMaxVarsPerChannelGradient inputs": (fake_quant_gradient, (), (2,)),
    "StatefulRandomBinomial int32": (
        lambda dtype: ops.stateful_random_binomial(variable(3, dtype=I64), 1, ones(1, dtype=dtype), 5.0, 0.5), I64, I32
    ),
    "ParseExample keys": (lambda key: ops.parse_example([""], [""], [], [key], [ones(2)], [], [(2,)]), ["a", "b"], "a"),
    "TensorListGetItem index": (
        lambda index: ops.tensor_list_get_item(ops.tensor_list_from_tensor(ones(2), -1), index, -1, F32), [0, 1], 0
    ),
    "QueueDequeueManyV2 `n`": (dequeue, [1, 1], 1),
    "ResourceAccumulatorApplyGradient step": (
        lambda step: ops.resource_accumulator_apply_gradient(accumulator(), step, 1.0), [0, 1], 0
    ),
    "ResourceAccumulatorSetGlobalStep step": (
        lambda step: ops.resource_accumulator_set_global_step(accumulator(), step), [], 0
    ),
    "MultiDeviceIteratorInit scalars": (from_devices, [1, 1], 2),
    "MultiDeviceIteratorGetNextFromShard scalars": (lambda shard: from_devices(shard=shard), [0, 0], 0),
    "DeserializeIterator serialized": (restore_iterator, lambda _: dataset(), lambda state: state),
    "RaggedGather OUTPUT_RAGGED_RANK": (lambda rank: ops.ragged_gather([[0, 1, 2]], ones(2), [0], rank), 2, 1),
    "RaggedTensorToVariantGradient dense_values_shape": (ragged_gradient, 2, [2]),
    "XlaDynamicSlice start_indices": (lambda start: ops.xla_dynamic_slice(ones(2), start, [1]), 0, [0]),
    "Conv batch_dims": (lambda n: ops.conv(ones(1, 1, 1, 1), ones(1, 1, 1, 1), [1] * 4, "SAME", batch_dims=n), -1, 1),
    "DecodeWav desired_channels": (lambda n: ops.decode_wav(ops.encode_wav(ones(1, 1), 8000), n, n), 2**31 - 1, 2),
    "CustomAggregator num_bins": (lambda count: ops.custom_aggregator([1.0], "word", 1, count, 0, 1), -7, 0),
    "QuantizeAndDequantizeV3 axis": (lambda n: ops.quantize_and_dequantize_v3([1.0], 0.0, 1.0, 8, axis=n), -2, -1),
}  # fmt: skip
for op_type, rank, op in [
    ("Conv2DBackpropInput", 4, ops.conv2d_backprop_input),
    ("Conv2DBackpropFilter", 4, ops.conv2d_backprop_filter),
    ("DepthwiseConv2dNativeBackpropInput", 4, ops.depthwise_conv2d_native_backprop_input),
    ("DepthwiseConv2dNativeBackpropFilter", 4, ops.depthwise_conv2d_native_backprop_filter),
    ("Conv3DBackpropInputV2", 5, ops.conv3d_backprop_input_v2),
    ("Conv3DBackpropFilterV2", 5, ops.conv3d_backprop_filter_v2),
]:
    RUN[f"{op_type} rank {rank}"] = convolution_gradient(op, rank, "image"), np.ones(1, F32), np.ones([1] * rank, F32)
    RUN[f"{op_type} vector"] = convolution_gradient(op, rank, "sizes"), [[1] * rank], [1] * rank
    if "Input" in op_type:
        RUN[f"{op_type} negative"] = convolution_gradient(op, rank, "sizes"), [-7] * rank, [1] * rank
    if rank == 4:
        RUN[f"{op_type} strides"] = convolution_gradient(op, rank, "strides"), [1, 1], [1] * 4
        RUN[f"{op_type} positive"] = convolution_gradient(op, rank, "strides"), [1, 0, 1, 1], [1] * 4
RUN["Conv2DBackpropFilter no 0"] = convolution_gradient(ops.conv2d_backprop_filter, 4, "sizes"), [0] * 4, [1] * 4
if library_is_older():
    RUN["Transpose negative"] = lambda axis: ops.transpose([[1, 2]], [axis, 0]), -1, 1
# These concern graphs alone, and the right call is only added to one.
BUILD = {
    "SplitV int32": (lambda dtype: ops.split_v(ones(2), np.ones(2, dtype), 0, 2), np.int8, I32),
    "ScatterDiv divisors": (lambda divisor: ops.scatter_div(ops.variable_v2([2], np.int8), [0], [divisor]), 0, 2),
    "RaggedGather PARAMS_RAGGED_RANK": (
        lambda rank: ops.ragged_gather([[0, 1]] * 3, tf.placeholder(F32), tf.placeholder(I32), rank), 0, 3
    ),
    "BoostedTreesAggregateStats node_ids": (
        lambda ids: ops.boosted_trees_aggregate_stats(ids, [[1.0]], [[1.0]], [[1]], 1, 1), 1, [1]
    ),
    "BoostedTreesPredict features": (lambda last: ops.boosted_trees_predict(ensemble(), [[1], last], 1), 1, [1]),
    "BoostedTreesTrainingPredict features": (
        lambda feature: ops.boosted_trees_training_predict(ensemble(), [0], [0], [feature], 1), 1, [1]
    ),
    "XlaSparseGradientsStack matrices": (lambda x: ops.xla_sparse_gradients_stack([x], False, F32), 1.0, [[1.0]]),
    "XlaSparseDenseMatmulCustomCombinerOnTcGradWithCsrInput tables": (
        combiner(ops.xla_sparse_dense_matmul_custom_combiner_on_tc_grad_with_csr_input, lambda x: ([x], [1.0], 1.0), 3),
        (),
        (1, 1),
    ),
    "XlaSparseDenseMatmulCustomCombinerOnTcGradWithSgdAndCsrInput tables": (
        combiner(ops.xla_sparse_dense_matmul_custom_combiner_on_tc_grad_with_sgd_and_csr_input, lambda x: (1, 1, x), 2),
        (),
        (1, 1),
    ),
    "QuantizedDepthwiseConv2D range": (quantized_depthwise(ops.quantized_depthwise_conv2d), [0.0, 0.0], 0.0),
    "QuantizedDepthwiseConv2DWithBias range": (
        quantized_depthwise(ops.quantized_depthwise_conv2d_with_bias, [1.0]), [0.0, 0.0], 0.0
    ),
    "ParseExampleDataset dense_shapes": (parse_dataset(ops.parse_example_dataset), [], [()]),
    "ParseExampleDatasetV2 dense_shapes": (parse_dataset(ops.parse_example_dataset_v2), [], [()]),
    "ExperimentalParseExampleDataset dense_shapes": (parse_dataset(ops.experimental_parse_example_dataset), [], [()]),
    "Case branch_index": (lambda index: ops.case(index, [], [F32], ["function"]), [0, 0], 0),
    "XlaCallModule Sout": (call_module, [(), ()], [()]),
    "SplitDedupData tuple_mask": (split_dedup_data, (), (1, 2)),
}  # fmt: skip
CASES = [(name, place) for name in RUN for place in ("eager", "session")] + [(name, "graph") for name in BUILD]


def try_both(name, place):
    """Makes the right call first, since a repeated call takes a shorter way."""
    call, wrong, right = (RUN | BUILD)[name]
    graph = tf.Graph()
    with tf.eager() if place == "eager" else graph.as_default():
        call(right)
        if place == "session":
            last = graph.get_operations()[-1]
            with tf.Session(graph) as session:
                session.run(tf.global_variables_initializer())
                session.run(last)
        with pytest.raises(ValueError) as refusal:
            call(wrong)
    return str(refusal.value)


def report():
    for case in CASES:
        try:
            outcome = try_both(*case)
        except (Exception, pytest.fail.Exception) as error:
            outcome = f"failed: {error!r}"
        print(json.dumps(outcome), flush=True)


@pytest.fixture(scope="module")
def messages():
    process = run_python("from core.opdefs import test_crash_checks; test_crash_checks.report()", check=False)
    outcomes = [*map(json.loads, process.stdout.splitlines()), f"failed: {process.stderr[-1000:]}"]
    return dict(zip(CASES, outcomes, strict=False))


@pytest.mark.kernels
@pytest.mark.parametrize(("name", "place"), CASES)
def test_wrong_call_is_refused_and_right_one_works(messages, name, place):
    op_type, word = name.split(" ", 1)
    if library_is_older() and op_type not in all_op_types():
        pytest.skip("this release lacks the op")
    message = messages.get((name, place), "an earlier case ended the process")
    assert re.match(f"{op_type} needs |Attribute '\\w+' of {op_type} ", message), message
    assert word in message.partition(", but ")[0]


def test_every_rule_has_a_case():
    cases = [name.split(" ", 1) for name in RUN | BUILD]
    for rule in crash_checks._INPUT_RULES:
        assert any(re.fullmatch(rule.op_types, op_type) and word in rule.demand for op_type, word in cases), rule
    assert set(crash_checks._ATTR_RULES) <= {op_type for op_type, _ in cases}


def test_calls_that_cannot_crash_are_not_looked_at():
    for op_type in (
        "AddV2",
        "ExpandDims",
        "Pack",
        "GatherV2",
        "ResourceGather",
        *["ConjugateTranspose"] * (not library_is_older()),
    ):
        assert crash_checks.inputs_check(op_type, {"T": tf.float32, "batch_dims": 0}) is None


def test_what_is_unknown_passes(session):
    counts, axis, indices = tf.placeholder(I32), tf.placeholder(I32), tf.placeholder(I32, [None, None])
    table = tf.Variable([[1.0, 2.0]])
    fetches = [
        ops.split_v([1, 2, 3], counts, 0, 2)[1],
        ops.rfft([1.0, 1.0], counts[1:]),
        ops.gather_v2([[1, 2]], indices, axis, batch_dims=1),
        ops.resource_gather(table.handle, indices, F32, batch_dims=1),
    ]
    session.run(table.initializer)
    found = session.run(fetches, {counts: [1, 2], axis: 1, indices: [[1]]})
    assert [value.tolist() for value in found] == [[2, 3], [2, 0], [[2]], [[2]]]


def test_an_op_of_the_compiler_is_refused_by_a_session(session):
    with pytest.raises(ValueError, match="compiled computations"):
        session.run(ops.xla_replica_id())


def test_sizes_of_8_bits_split_at_once():
    assert [part.numpy().tolist() for part in ops.split_v(tf.Tensor([1, 2]), np.ones(2, np.int8), 0, 2)] == [[1], [2]]


def refuse_beyond_single_calls():
    weights = tf.Variable(tf.Tensor([1.0]))
    step = tf.function(lambda: ops.resource_apply_gradient_descent(weights.handle, F64(1), np.ones(1)))
    with pytest.raises(ValueError, match="float32 in a variable"):
        step()

    signal, length = tf.placeholder(F32, [4], "signal"), tf.constant([4], name="length")
    ops.rfft(signal, length, name="spectrum")
    has_aggregator = "CustomAggregator" in all_op_types()  # conda's library lacks it
    if has_aggregator:
        ops.custom_aggregator(signal, "word", 1, 0, 0, 1, name="bins")
    graph_def = tf.get_default_graph().as_graph_def()
    if has_aggregator:
        graph_def.node[-1].attr["num_bins"].i = -7
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, {"signal:0": ones(4), "length:0": tf.constant([0])})
        with pytest.raises(ValueError, match=r"'import/spectrum'.*fft_length"):
            session.run("import/spectrum:0")
        if has_aggregator:
            with pytest.raises(ValueError, match=r"'import/bins'.*num_bins"):
                session.run("import/bins:0")
        assert session.run("import/length:0").tolist() == [4]


@pytest.mark.kernels
def test_function_bodies_and_imported_nodes_are_checked():
    code = "from core.opdefs import test_crash_checks; test_crash_checks.refuse_beyond_single_calls(); print('done')"
    assert run_python(code).stdout == "done\n"
