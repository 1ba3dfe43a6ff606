"""tf.nn, tf.losses, random tensors, initializers, clipping and schedules against their official namesakes."""

import importlib
import re
import types

import numpy as np
import pytest
from helpers.generated_calls import FLOATS, INDICES, Call, Recipes

import tf_cffi

recipes = Recipes()
NUMBERS = (*FLOATS, *FLOATS, "int32")
WIDE = ("float32", "float32", "float64")
REDUCTIONS = (
    "none",
    "weighted_sum",
    "weighted_mean",
    "weighted_sum_over_batch_size",
    "weighted_sum_by_nonzero_weights",
)


def finite(draw, shape=None, dtype=FLOATS):
    return draw.tensor(shape, dtype, finite=True)


def usually(draw, shape):
    return shape if draw.flag(0.8) else draw.choice(shape[::-1], (1, *shape), (*shape, 1), draw.broadcastable(shape))


def is_more_precise(aspect, call, ours, theirs):
    """The official function rounds to a narrower dtype on the way, or overflows in float16."""
    if aspect not in ("value", "gradient"):
        return False
    is_narrow = any(given.dtype in ("float16", "bfloat16") for given in call.inputs)
    tolerance, pairs = 0.03 if is_narrow else 1e-5, list(zip(ours.values, theirs.values, strict=True))
    if isinstance(theirs.gradients, list):
        pairs += zip(ours.gradients, theirs.gradients, strict=True)
    for found, expected in pairs:
        if (found is None) != (expected is None) or np.shape(found) != np.shape(expected):
            return False
        if found is not None:
            found, expected = found.astype(float), expected.astype(float)
            if not (np.isclose(found, expected, tolerance, tolerance, True) | is_narrow & ~np.isfinite(expected)).all():
                return False
    return True


def accepts_more(*refusals):
    """The official function stumbles, with one of these messages, over a call that has a plain meaning."""

    def differs(aspect, call, ours, theirs):
        is_stumble = aspect == "accepts" and any(refusal in str(theirs.error) for refusal in refusals)
        return is_stumble or is_more_precise(aspect, call, ours, theirs)

    return differs


def entropy_differs(aspect, call, ours, theirs):
    """Rows of labels that do not sum to 1 get the true gradient, and a transposed batch is refused."""
    if aspect == "raises":
        return "must have one shape" in str(ours.error) and min(given.ndim for given in call.inputs) > 2
    labels, logits = call.keywords["labels"], call.keywords["logits"]
    axis = call.keywords.get("axis", call.keywords.get("dim"))
    if aspect == "gradient" and labels.shape[axis] != logits.shape[axis]:
        return True
    return accepts_more("Requires start <= limit", "must be non-negative")(aspect, call, ours, theirs)


def second_version(tf, name):
    return getattr((tf if tf is tf_cffi else importlib.import_module("tensorflow")).nn, name.removeprefix("nn."))


@recipes.add("nn.relu nn.relu6 nn.elu nn.selu nn.softplus nn.softsign nn.sigmoid nn.tanh nn.l2_loss")
def activation(draw):
    return Call(draw.tensor(dtype=NUMBERS))


@recipes.add("nn.leaky_relu")
def leaky_relu(draw):
    return Call(draw.tensor(dtype=NUMBERS), draw.choice(0.2, 0, 2.0, -1.0, np.array(0.5)))


@recipes.add("nn.gelu", second_version, is_more_precise)
def gelu(draw):
    return Call(finite(draw, dtype=NUMBERS), draw.flag())


@recipes.add("nn.swish", differs=is_more_precise)
def swish(draw):
    return Call(finite(draw), draw.maybe_fed(draw.choice(1.0, 2, 0.5), "float32"))


@recipes.add("nn.softmax nn.log_softmax", differs=accepts_more("NoneType"))
def softmax(draw):
    x = finite(draw, dtype=NUMBERS)  # beside an infinity, the two sets of kernels put NaN in different places
    return Call(x, **{draw.choice("axis", "dim"): draw.choice(None, draw.axis(x), draw.axis(x))})


@recipes.add("nn.bias_add")
def bias_add(draw):
    x, layout = finite(draw, draw.shape(2, 4), NUMBERS), draw.choice(None, "NHWC", "NCHW", "NCW")
    return Call(x, finite(draw, usually(draw, (x.shape[1 if layout in ("NCHW", "NCW") else -1],)), x.dtype), layout)


def images(draw, channels, dtype=WIDE, batches=(0, 1, 2, 2, 2)):
    return finite(draw, (draw.choice(*batches), draw.integer(3, 6), draw.integer(3, 6), channels), dtype)


def padding(draw):
    explicit = [[0, 0], *([draw.integer(0, 1), draw.integer(0, 1)] for _ in range(2)), [0, 0]]
    return draw.choice("SAME", "VALID", explicit)


def window(draw, largest=2):
    height, width = draw.integer(1, largest), draw.integer(1, largest)
    return draw.choice(height, [height], [height, width], [1, height, width, 1])


@recipes.add("nn.conv1d")
def conv1d(draw):
    x = finite(draw, (*draw.choice((1,), (2,), (2,), (2, 3)), draw.integer(3, 6), 2), WIDE)
    filters = finite(draw, (draw.integer(1, 2), 2, 3), x.dtype)
    return Call(x, filters, draw.choice(1, 2, [2]), draw.choice("SAME", "VALID"), dilations=draw.choice(None, 1, 2))


@recipes.add("nn.conv2d")
def conv2d(draw):
    x = images(draw, 2, batches=(1, 2))  # for none, the official result has the wrong shape with oneDNN
    filters = finite(draw, (draw.integer(1, 2), draw.integer(1, 2), draw.choice(2, 2, 1, 3), 4), x.dtype)
    return Call(x, filters, window(draw), padding(draw), dilations=draw.choice(1, 1, window(draw)))


@recipes.add("nn.conv2d_transpose")
def conv2d_transpose(draw):
    x = images(draw, 2, batches=(1, 2))
    stride, taps, mode = draw.integer(1, 2), draw.integer(1, 3), draw.choice("SAME", "VALID")
    sizes = [size * stride if mode == "SAME" else (size - 1) * stride + taps for size in x.shape[1:3]]
    shape = draw.maybe_fed([x.shape[0], *sizes, 3])
    return Call(x, finite(draw, (taps, taps, 3, 2), x.dtype), shape, stride, mode)


@recipes.add("nn.depthwise_conv2d", differs=accepts_more("None values", "rank"))
def depthwise_conv2d(draw):
    x = images(draw, 2, batches=(1, 2))  # for none, the official gradient of the filter is uninitialised memory
    stride, rate = draw.choice((1, None), (2, None), (1, [2, 2]), (1, [1, 2]))
    filters = finite(draw, (draw.integer(1, 2), draw.integer(1, 2), 2, draw.integer(1, 2)), x.dtype)
    return Call(x, filters, [1, stride, stride, 1], padding(draw), rate)


@recipes.add("nn.max_pool nn.avg_pool")
def pool(draw):
    x = images(draw, 2, FLOATS, batches=(1, 2))  # for none, the official gradient aborts with oneDNN
    return Call(x, window(draw, 3), window(draw), padding(draw), draw.choice("NHWC", None))


@recipes.add("nn.lrn")
def lrn(draw):
    return Call(images(draw, 3, "float32"), draw.integer(0, 3), draw.choice(1, 2.0), draw.choice(1, 0.1))


@recipes.add("nn.moments")
def moments(draw):
    x = finite(draw, dtype=NUMBERS)
    axes = draw.choice(None, [draw.axis(x)], [draw.axis(x)], list(range(x.ndim)))
    return Call(x, axes, keepdims=draw.choice(None, True, False))


@recipes.add("nn.batch_normalization")
def batch_normalization(draw):
    x = finite(draw)
    shape, dtype = draw.broadcastable(x.shape), draw.choice(x.dtype, "float32")
    mean, offset, scale = (finite(draw, shape, dtype) for _ in range(3))
    variance = draw.fed(np.abs(draw.array(shape, dtype, finite=True)))
    return Call(x, mean, variance, draw.choice(offset, None), draw.choice(scale, None), 0.25)


@recipes.add("nn.dropout", differs=accepts_more("partially known", "Failed to convert"))
def dropout(draw):
    x = draw.tensor(dtype=NUMBERS)
    rate = draw.maybe_fed(draw.choice(0.0, 0.25, 0.5, 0.9), x.dtype)
    noise = draw.choice(None, None, [draw.choice(size, 1, None) for size in x.shape])
    return Call(x, noise_shape=noise, seed=draw.integer(0, 3), **{draw.choice("rate", "rate", "keep_prob"): rate})


def distributions(draw, shape, dtype, axis=-1):
    weights = draw.random.random(shape)
    return draw.fed(weights / weights.sum(axis if -len(shape) <= axis < len(shape) else None, keepdims=True), dtype)


def class_scores(draw):
    """With no classes and no rows, the official cross-entropy makes up a row."""
    return finite(draw, (*draw.shape(0, 2), draw.integer(1, 4)))


def classes(draw, shape, count):
    return draw.fed(draw.random.integers(0, max(count, 1), shape), draw.choice(*INDICES))


@recipes.add("nn.sigmoid_cross_entropy_with_logits")
def sigmoid_entropy(draw):
    x = finite(draw)
    return Call(labels=draw.fed(draw.random.random(usually(draw, x.shape)), x.dtype), logits=x)


@recipes.add("nn.softmax_cross_entropy_with_logits nn.softmax_cross_entropy_with_logits_v2", differs=entropy_differs)
def softmax_entropy(draw):
    x = class_scores(draw)
    axis = draw.choice(-1, -1, draw.axis(x))
    shape = usually(draw, x.shape) if axis == -1 else x.shape  # or else the axis could be either's
    labels = distributions(draw, shape, draw.choice(x.dtype, "float64"), axis)
    return Call(labels=labels, logits=x, **{"axis" if draw.name.endswith("v2") else "dim": axis})


def is_checked_sooner(aspect, call, ours, theirs):
    """At unknown ranks, the official check of the labels' shape broadcasts, and so passes some wrong ones."""
    labels, logits = call.keywords["labels"], call.keywords["logits"]
    return labels.shape != logits.shape[:-1] if aspect == "raises" else is_more_precise(aspect, call, ours, theirs)


@recipes.add("nn.sparse_softmax_cross_entropy_with_logits", differs=is_checked_sooner)
def sparse_entropy(draw):
    x = class_scores(draw)
    return Call(labels=classes(draw, usually(draw, x.shape[:-1]), x.shape[-1]), logits=x)


def weighting(draw, shape):
    shape = draw.choice((), shape, tuple(draw.choice(size, 1) for size in shape), usually(draw, shape))
    weights = draw.choice(1.0, 0, *[finite(draw, shape, ("float32", "float32", "int32", "float16", "bool"))] * 4)
    return {"weights": weights, "reduction": draw.choice(*REDUCTIONS)}


@recipes.add("losses.compute_weighted_loss", differs=is_more_precise)
def weighted_loss(draw):
    x = finite(draw, dtype=NUMBERS)
    return Call(x, **weighting(draw, x.shape))


@recipes.add("losses.mean_squared_error losses.sigmoid_cross_entropy", differs=is_more_precise)
def elementwise_loss(draw):
    x = finite(draw)
    smoothing = {"label_smoothing": draw.choice(0, 0.1)} if "entropy" in draw.name else {}
    return Call(finite(draw, usually(draw, x.shape), NUMBERS), x, **weighting(draw, x.shape), **smoothing)


@recipes.add("losses.softmax_cross_entropy", differs=is_more_precise)
def softmax_loss(draw):
    x = class_scores(draw)
    labels = distributions(draw, usually(draw, x.shape), "float64")
    return Call(labels, x, label_smoothing=draw.choice(0, 0.1), **weighting(draw, x.shape[:-1]))


@recipes.add("losses.sparse_softmax_cross_entropy", differs=is_more_precise)
def sparse_loss(draw):
    x = class_scores(draw)
    return Call(classes(draw, usually(draw, x.shape[:-1]), x.shape[-1]), x, **weighting(draw, x.shape[:-1]))


@recipes.add("nn.nce_loss nn.sampled_softmax_loss")
def sampled_loss(draw):
    rows, true, dtype = draw.choice(0, 1, 3, 3), draw.integer(1, 2), draw.choice(*WIDE)
    weights, biases, inputs = (finite(draw, shape, dtype) for shape in [(5, 2), (5,), (rows, 2)])
    counts = (draw.random.uniform(0.1, 1, shape).astype(dtype) for shape in [(rows, true), 3])
    drawn = (draw.random.permutation(5)[:3], *counts)
    return Call(weights, biases, classes(draw, (rows, true), 5), inputs, 3, 5, true, drawn, draw.flag(), "div")


@recipes.add("random.log_uniform_candidate_sampler")
def sampler(draw):
    labels = draw.fed(draw.random.integers(0, 5, (draw.integer(0, 3), 2)))
    return Call(labels, 2, draw.integer(1, 5), draw.flag(), 5, draw.integer(0, 9))


def seed(draw):
    return draw.choice(0, 1, -5, 2**40)


@recipes.add("random_normal truncated_normal random_uniform")
def random_tensor(draw):
    shape, dtype = draw.shape(), draw.choice(*FLOATS, *INDICES)
    first, second = (draw.maybe_fed(draw.choice(*options), dtype) for options in [(0, -2), (1, 3)])
    if draw.flag(0.2):
        second = draw.fed(np.full(draw.broadcastable(shape), 2), dtype)
    return Call(draw.maybe_fed(list(shape), draw.choice(*INDICES)), first, second, dtype, seed(draw))


@recipes.add("random_shuffle")
def shuffle(draw):
    return Call(draw.tensor(), seed(draw))


@recipes.add("multinomial random.categorical")
def multinomial(draw):
    dtype = {"dtype" if "categorical" in draw.name else "output_dtype": draw.choice(None, *INDICES, "float32")}
    return Call(finite(draw, draw.shape(2, 2), NUMBERS), draw.maybe_fed(draw.integer(0, 4)), seed=seed(draw), **dtype)


def initialized(tf, name):
    return lambda settings, *arguments: getattr(tf, name)(**settings)(*arguments)


@recipes.add(
    "zeros_initializer ones_initializer constant_initializer random_uniform_initializer random_normal_initializer "
    "truncated_normal_initializer variance_scaling_initializer glorot_uniform_initializer glorot_normal_initializer",
    initialized,
)
def initializer(draw):
    kind, shape = draw.name.partition("_")[0], list(draw.shape(0, 4))
    settings = {} if kind in ("zeros", "ones", "constant") else {"seed": seed(draw)}
    if kind == "constant":
        settings = {
            "value": draw.choice(2, [1, 2][: np.prod(shape, dtype=int)] or 0, np.ones(shape)),
            "verify_shape": draw.flag(0.2),
        }
    if kind == "variance":
        settings["mode"] = draw.choice("fan_in", "fan_out", "fan_avg")
        settings["distribution"] = draw.choice("normal", "Uniform", "untruncated_normal")
    partition = draw.choice(None, types.SimpleNamespace(full_shape=[size + 3 for size in shape]))
    return Call(settings, shape, draw.choice(None, *NUMBERS), partition)


def flattened(tf, name):
    def call(*arguments):
        clipped, norm = tf.clip_by_global_norm(*arguments)
        return [*(x for x in clipped if x is not None), norm]

    return call


def clips_zeros_to_zero(aspect, call, ours, theirs):
    """A limit and a norm of 0 officially give NaN. Without a finite norm, no gradient means anything."""
    is_zero = aspect == "value" and theirs.values[-1] == 0 and not any(value.any() for value in ours.values)
    return (
        is_zero
        or (aspect == "gradient" and not np.isfinite(theirs.values[-1]))
        or is_more_precise(aspect, call, ours, theirs)
    )


@recipes.add("global_norm", differs=is_more_precise)
@recipes.add("clip_by_global_norm", flattened, clips_zeros_to_zero)
def global_norm(draw):
    dtype = draw.choice(*FLOATS)
    tensors = [
        draw.choice(None, *[draw.tensor(dtype=dtype, finite=dtype not in WIDE)] * 5) for _ in range(draw.integer(1, 3))
    ]
    limit = draw.maybe_fed(draw.choice(0.0, 0.7, 5, np.inf), draw.choice(dtype, "float32"))
    return Call(tensors, limit) if "clip" in draw.name else Call(tensors)


def scheduled(tf, name):
    def call(*arguments):
        rate = getattr(tf.train, name.removeprefix("train."))(*arguments)
        return rate() if callable(rate) else rate

    return call


@recipes.add(
    "train.exponential_decay train.cosine_decay train.natural_exp_decay train.inverse_time_decay",
    scheduled,
    accepts_more("does not match type float32", "expected to be a"),
)
def schedule(draw):
    rate = draw.maybe_fed(draw.choice(0.1, 2.0), draw.choice(*FLOATS))
    step = draw.maybe_fed(draw.choice(0, 3, 10, 25, 100_000), draw.choice(*INDICES))
    rest = [draw.choice(0.5, 0.0, 0.96), *([draw.flag()] if "cosine" not in draw.name else [])]
    return Call(rate, step, draw.maybe_fed(draw.choice(1, 10, 70_000)), *rest)


def marks(name):
    return [pytest.mark.kernels] if re.search(r"conv|pool|lrn|bias_add|softmax$", name) else []


@pytest.mark.parametrize("name", [pytest.param(name, marks=marks(name)) for name in recipes])
def test_namesake(official, name):
    recipes.check(official, name)
