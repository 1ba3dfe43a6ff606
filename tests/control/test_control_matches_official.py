import pytest
from helpers.generated_calls import ROUNDS, Call, Recipes

recipes = Recipes(dialect=2)
DTYPES = ("float32", "float64", "float16", "int32", "int64", "complex64")


def folding(tf, name):
    def fold(x, start=None):
        return getattr(tf, name)(lambda state, row: state * row + row, x, start)

    return fold


@recipes.add("foldl foldr", folding)
def fold(draw):
    x = draw.tensor((draw.integer(1, 4), *draw.shape(0, 2)), DTYPES[:2] + DTYPES[3:5], finite=True)
    x.static_shape = x.static_shape and [x.static_shape[0], *x.shape[1:]]
    start = draw.tensor(x.shape[1:], x.dtype, finite=True)
    start.static_shape = x.static_shape and x.static_shape[1:]
    return draw.choice(Call(x), Call(x, start))


def choosing(tf, name):
    def choose(x, first, second):
        return tf.case([(first, lambda: x * x), (second, lambda: -x)], lambda: x + x)

    return choose


@recipes.add("case", choosing)
def case(draw):
    flags = [draw.fed(draw.flag()) for _ in range(2)]
    for flag in flags:
        flag.static_shape = []
    return Call(draw.tensor(dtype=DTYPES, finite=True), *flags)


@recipes.add("recompute_grad", lambda tf, _: tf.recompute_grad(lambda x, y: tf.sin(x * y) * x))
def recomputed(draw):
    x = draw.tensor(dtype=DTYPES[:2], finite=True)
    return Call(x, draw.tensor(x.shape, x.dtype, finite=True))


def using_an_array(tf, name):
    def use(x, order, dynamic_size, lengths):
        array = tf.TensorArray(x.dtype, 0 if dynamic_size else tf.shape(x)[0], dynamic_size, clear_after_read=False)
        if name == "TensorArray.scatter":
            return array.scatter(order, x).stack()
        if name == "TensorArray.split":
            return array.split(x, lengths).read(order[0])
        array = array.unstack(x)
        if name == "TensorArray.write":
            array = array.write(order[0], array.read(order[-1]) * x[0])
        return array.gather(order), array.stack(), array.concat(), array.size()

    return use


@recipes.add("TensorArray.unstack TensorArray.write TensorArray.scatter TensorArray.split", using_an_array)
def array(draw):
    x = draw.tensor((draw.integer(1, 4), *draw.shape(1, 2)), DTYPES, finite=True)
    return Call(x, draw.fed(draw.random.permutation(x.shape[0]), "int32"), draw.flag(), [1] * x.shape[0])


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name, range(ROUNDS // 3))
