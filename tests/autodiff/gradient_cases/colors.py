from functools import partial

import numpy as np
from helpers.gradient_check import case, uniform

from tf_cffi import ops

# The channels lie far apart, in every order. The last pixels are too colourful to be saturated further, and negative.
PIXELS = np.float32(
    [
        [[0.9, 0.6, 0.5], [0.9, 0.5, 0.65], [0.7, 0.9, 0.55], [0.5, 0.8, 0.6]],
        [[0.6, 0.5, 0.8], [0.45, 0.6, 0.7], [0.1, 0.9, 0.4], [-0.2, -0.7, -0.5]],
    ]
)

color_case = partial(case, known=("shape", "nothing"))
CASES = {
    "RGBToHSV": [color_case(ops.rgb_to_hsv, PIXELS.astype(np.float64))],
    "HSVToRGB": [color_case(ops.hsv_to_rgb, uniform(0.01, 0.99, 4, 6, 3))],
    "AdjustHue": [color_case(ops.adjust_hue, PIXELS, np.float32(0.19), second=False)],
    "AdjustSaturation": [color_case(ops.adjust_saturation, PIXELS, np.float32(1.6), second=False)],
    "AdjustContrastv2": [color_case(ops.adjust_contrastv2, np.stack([PIXELS, PIXELS**2]), np.float32(1.6))],
}
