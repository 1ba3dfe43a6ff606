"""With 16 bits, the levels are so close that a finite difference sees the slope and not the steps."""

from functools import partial

import numpy as np
from helpers.gradient_check import case, normal, spaced

from tf_cffi import ops

VALUES = spaced(4, 3, dtype=np.float32)  # of which some lie outside each range
LOWS, HIGHS = np.float32([-1.0, -0.75, -0.5]), np.float32([0.75, 1.0, 0.5])
FINE = {"num_bits": 16}
FIRST = {"second": False, "known": ("shape", "nothing")}
WIDE = {"input_min": -2.0, "input_max": 2.0, "range_given": True}
CASES = {
    "FakeQuantWithMinMaxArgs": [
        case(partial(ops.fake_quant_with_min_max_args, min=-1, max=0.75, **FINE), VALUES, **FIRST)
    ],
    "FakeQuantWithMinMaxVars": [
        case(partial(ops.fake_quant_with_min_max_vars, **FINE), VALUES, LOWS[0], HIGHS[0], **FIRST)
    ],
    "FakeQuantWithMinMaxVarsPerChannel": [
        case(
            partial(ops.fake_quant_with_min_max_vars_per_channel, narrow_range=True, **FINE),
            VALUES,
            LOWS,
            HIGHS,
            **FIRST,
        )
    ],
    "QuantizeAndDequantizeV2": [case(partial(ops.quantize_and_dequantize_v2, **WIDE, num_bits=20), VALUES, **FIRST)],
    "QuantizeAndDequantizeV3": [case(partial(ops.quantize_and_dequantize_v3, **WIDE, num_bits=20), VALUES, **FIRST)],
    "QuantizeAndDequantizeV4": [
        case(lambda x: ops.quantize_and_dequantize_v4(x, -1.0, 1.0, num_bits=20, range_given=True), VALUES),
        case(lambda x: ops.quantize_and_dequantize_v4(x, 0.0, 0.0, num_bits=20), VALUES, **FIRST),
    ],
    "QuantizeAndDequantizeV4Grad": [
        case(lambda g: ops.quantize_and_dequantize_v4_grad(g, VALUES, -1.0, 0.75)[0], normal(4, 3, dtype=np.float32))
    ],
}
