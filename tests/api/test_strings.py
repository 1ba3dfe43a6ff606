"""tf.strings and the decoders of tf.io, against the official package on generated calls."""

import numpy as np
import pytest
from helpers.generated_calls import Call, Recipes
from helpers.text_calls import by_parts, texts

import tf_cffi as tf

recipes = Recipes(dialect=2)
UNITS = "BYTE", "UTF8_CHAR"


@recipes.add("as_string strings.as_string")
def as_string(draw):
    x = draw.tensor(dtype=("float32", "float64", "int32", "int64", "bool", "complex64", "uint8", "float16"))
    options = {"precision": draw.integer(-1, 4), "scientific": draw.flag(), "shortest": draw.flag()}
    options |= {"width": draw.integer(-1, 9), "fill": draw.choice("", "0", " ", "x")}
    return Call(x, **{key: value for key, value in options.items() if draw.flag(0.3)})


@recipes.add("strings.strip io.decode_base64 io.serialize_tensor")
def plain(draw):
    return Call(texts(draw, words=("YQ", "YWI=", "", "-_8") if "base64" in draw.name and draw.flag(0.8) else None))


@recipes.add("io.encode_base64")
def encode_base64(draw):
    return Call(texts(draw), pad=draw.flag())


@recipes.add("strings.lower strings.upper")
def letter_case(draw):
    return Call(texts(draw), draw.choice("", "utf-8", "utf-8", "latin-1"))


@recipes.add("strings.length")
def length(draw):
    return Call(texts(draw), unit=draw.choice(*UNITS))


@recipes.add("strings.substr")
def substr(draw):
    x = texts(draw, words=("héllo", "abc", "a b c d"))
    shape = draw.choice((), (), x.shape, x.shape[-1:])
    position, count = (draw.maybe_fed(draw.random.integers(-3, 4, shape).tolist()) for _ in "ab")
    return Call(x, position, count, draw.choice(*UNITS))


@recipes.add("strings.to_hash_bucket_fast")
def hashing(draw):
    return Call(texts(draw), draw.choice(0, 1, 7, 2**40))


@recipes.add("strings.to_number")
def to_number(draw):
    words = draw.choice(("1", "-7", " 20 "), ("1.5", "inf", "1e3"), ("3", "x"))
    return Call(texts(draw, words=words), draw.choice("float32", "float64", "int32", "int64"))


def pattern(draw, *options):
    chosen = draw.choice(*options)
    return draw.fed(chosen.encode(), object) if draw.flag(0.3) else chosen


@recipes.add("strings.regex_full_match")
def full_match(draw):
    return Call(texts(draw), pattern(draw, "a.*", r"\pL+", "", "("))


@recipes.add("strings.regex_replace")
def replace(draw):
    return Call(texts(draw), pattern(draw, "([a-c])", r"\s+", "", "("), pattern(draw, "", r"<\0>", "é"), draw.flag())


@recipes.add("strings.join")
def join(draw):
    shape = draw.shape()
    inputs = [texts(draw, draw.choice(shape, shape, ())) for _ in range(draw.integer(1, 3))]
    return Call([*inputs, "!"][: draw.integer(1, 4)], draw.choice("", ", "))


@recipes.add("strings.reduce_join")
def reduce_join(draw):
    x = texts(draw)
    axis = draw.choice(None, None, draw.axis(x), draw.axis(x), [draw.axis(x), draw.axis(x)])
    return Call(x, draw.maybe_fed(axis), draw.flag(), draw.choice("", "-"))


@recipes.add("strings.split", by_parts)
def split(draw):
    return Call(texts(draw), draw.choice(None, "", " ", pattern(draw, ",", "<>")), draw.choice(-1, -1, 0, 1))


@recipes.add("strings.unicode_decode", by_parts)
def unicode_decode(draw):
    errors = draw.choice("replace", "ignore", "strict")
    return Call(texts(draw), draw.choice("UTF-8", "UTF-8", "UTF-16-BE"), errors, draw.choice(63, 65533), draw.flag())


RAGGED = {
    "lower": lambda tf, rows: tf.strings.lower(rows),
    "length": lambda tf, rows: tf.strings.length(rows),
    "substr": lambda tf, rows: tf.strings.substr(rows, 0, 1),
    "split": lambda tf, rows: tf.strings.split(rows, ","),
    "unicode_decode": lambda tf, rows: tf.strings.unicode_decode(rows, "UTF-8"),
    "join": lambda tf, rows: tf.strings.join(["<", rows, tf.strings.upper(rows)], "|"),
    "join_rows": lambda tf, rows: tf.strings.reduce_join(rows, -1, separator="+"),
    "join_all": lambda tf, rows: tf.strings.reduce_join(rows, separator="+"),
}


def on_words(tf, name):
    return by_parts(tf, lambda x: RAGGED[name.removeprefix("ragged_")](tf, tf.strings.split(x)))


@recipes.add(" ".join(f"ragged_{name}" for name in RAGGED), on_words)
def ragged(draw):
    x = texts(draw, [size + 1 for size in draw.shape(1, 2)])
    x.static_shape = list(x.shape)
    return Call(x)


@recipes.add("io.decode_raw")
def decode_raw(draw):
    x = texts(draw, words=draw.choice(("abcdefgh", "12345678"), ("", ""), ("abcd", "ab")))
    return Call(
        x, draw.choice("uint8", "int16", "int32", "float32", "int64"), draw.flag(), draw.choice(None, None, 8, 3)
    )


@recipes.add("io.decode_csv")
def decode_csv(draw):
    x = texts(draw, words=("1,2.5,a", "3,,b", '4,1e2,"c,d"', "5,NA,", " 6 ,7,é"))
    defaults = [draw.choice(0, [1], np.int64(2), np.zeros(0, "int32")), draw.choice(0.5, [], np.ones(1)), "?"]
    columns = draw.choice(None, None, [0, 2], [1], [2, 0], [])
    defaults = defaults if columns is None else [defaults[column] for column in columns]
    return Call(x, defaults, use_quote_delim=draw.flag(0.8), na_value=draw.choice("NA", "NA", ""), select_cols=columns)


@recipes.add("io.parse_tensor", lambda tf, _: lambda x, dtype: tf.io.parse_tensor(tf.io.serialize_tensor(x), dtype))
def parse_tensor(draw):
    x = draw.tensor()
    return Call(x, x.dtype if draw.flag(0.9) else "float32")


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name)


def test_ragged_strings_that_cannot_be_joined_are_refused():
    with tf.eager():
        rows = tf.strings.split(["a b", "c"])
        with pytest.raises(tf.errors.InvalidArgumentError, match="equally long"):
            tf.strings.join([rows, tf.strings.split(["a", "b c"])])
        with pytest.raises(ValueError, match="last axis"):
            tf.strings.reduce_join(rows, 0)
