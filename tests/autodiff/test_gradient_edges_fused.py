"""The gradients of fused cells and of quantization, where finite differences cannot tell."""

import numpy as np
import pytest
from helpers.generated_calls import Call, Recipes
from helpers.gradient_check import normal

import tf_cffi as tf
from tf_cffi.autodiff import NoGradientError

QUANTIZERS = {
    "FakeQuantWithMinMaxArgs": "fake_quant_with_min_max_args",
    "FakeQuantWithMinMaxVars": "fake_quant_with_min_max_vars",
    "FakeQuantWithMinMaxVarsPerChannel": "fake_quant_with_min_max_vars_per_channel",
    "QuantizeAndDequantizeV2": "quantize_and_dequantize_v2",
    "QuantizeAndDequantizeV4": "quantize_and_dequantize_v4",
}
recipes = Recipes()


def raw_op(package, op_type):
    return getattr(tf.ops, QUANTIZERS[op_type]) if package is tf else getattr(package.raw_ops, op_type)


@recipes.add(" ".join(QUANTIZERS), raw_op)
def quantizer(draw):
    x, low, high = draw.tensor((3, 2), "float32", finite=True), draw.choice(-1.0, -0.3, 0.0), draw.choice(0.5, 1.0)
    levels = {"num_bits": draw.choice(2, 4, 8), "narrow_range": draw.flag()}
    if not draw.name.endswith("Args"):
        low, high = (draw.fed([limit] * 2 if "Channel" in draw.name else limit, "float32") for limit in (low, high))
    if draw.name.startswith("Fake"):
        return Call(inputs=x, min=low, max=high, **levels)
    return Call(input=x, input_min=low, input_max=high, range_given=True, **levels)


@pytest.mark.parametrize("op_type", recipes)
def test_coarse_quantization_has_the_official_gradient(official, op_type):
    recipes.check(official, op_type)


def lstm_gradients(lstm, steps, output):
    shapes = (4, 2, 2), (2, 3), (2, 3), (5, 12), (3,), (3,), (3,), (12,)
    inputs = [tf.Tensor(normal(*shape, dtype=np.float32)) for shape in shapes]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = getattr(lstm(np.int64(steps), *inputs, use_peephole=True), output)
    return [gradient.numpy() for gradient in tape.gradient(y, inputs)]


@pytest.mark.parametrize("lstm", [tf.ops.block_lstm, tf.ops.block_lstmv2])
def test_the_steps_that_an_lstm_skips_have_no_gradient(lstm):
    for_x = lstm_gradients(lstm, 2, "h")[0]
    assert for_x[:2].all()
    assert not for_x[2:].any()
    assert not any(gradient.any() for gradient in lstm_gradients(lstm, 0, "h"))


def test_a_gradient_from_the_gates_of_an_lstm_is_refused():
    with pytest.raises(NoGradientError, match="only `cs` and `h`"):
        lstm_gradients(tf.ops.block_lstmv2, 4, "f")
