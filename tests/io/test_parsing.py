"""The parsers of Example messages, against the official package on generated records and features."""

import numpy as np
import pytest
from helpers.generated_calls import Call, Recipes
from helpers.text_calls import parts

import tf_cffi as tf

recipes = Recipes(dialect=2)
LISTS = {"int64": "int64_list", "float32": "float_list", "string": "bytes_list"}


def items(draw, dtype, count):
    numbers = draw.random.integers(0, 9, count).tolist()
    return [b"w" * number for number in numbers] if dtype == "string" else numbers


def feature(draw, dtype, count):
    return tf.train.Feature(**{LISTS[dtype]: {"value": items(draw, dtype, count)}})


def described(draw, *kinds):
    """For each key, a feature's class, dtype, shape and further arguments."""
    found = {}
    for key in draw.random.permutation(list("abcd"))[: draw.integer(1, 4)]:
        kind, dtype, shape = draw.choice(*kinds), draw.choice(*LISTS), draw.choice([], [], [2], [1, 2])
        options = {}
        if kind == "FixedLenFeature" and draw.flag(0.7):
            options["default_value"] = np.reshape(
                np.array(items(draw, dtype, int(np.prod(shape))), object), shape
            ).tolist()
        if kind == "FixedLenSequenceFeature":
            options["allow_missing"] = draw.flag(0.9)
            if "FixedLenFeature" in kinds and draw.flag():
                options["default_value"] = items(draw, dtype, 1)[0]
        found[str(key)] = kind, dtype, shape, options
    return found


def count(draw, kind, shape):
    steps = draw.integer(0, 3) if kind != "FixedLenFeature" else 1 + draw.flag(0.02)
    return steps * int(np.prod(shape))


def some_features(draw, description):
    present = {key: spec for key, spec in description.items() if draw.flag(0.9)}
    return tf.train.Features(
        feature={
            key: feature(draw, dtype, count(draw, kind, shape)) for key, (kind, dtype, shape, _) in present.items()
        }
    )


def parser(tf, name):
    def features(description):
        return {
            key: getattr(tf.io, kind)(*[shape] * (kind != "VarLenFeature"), getattr(tf, dtype), **options)
            for key, (kind, dtype, shape, options) in description.items()
        }

    return lambda records, *descriptions: parts(getattr(tf.io, name)(records, *map(features, descriptions)))


@recipes.add("parse_example parse_single_example", parser)
def examples(draw):
    description = described(draw, "FixedLenFeature", "FixedLenSequenceFeature", "VarLenFeature")
    shape = () if draw.flag(0.9 if "single" in draw.name else 0.2) else (draw.integer(0, 3),)
    records = [tf.train.Example(features=some_features(draw, description)) for _ in range(int(np.prod(shape)))]
    return Call(draw.fed(np.array([x.SerializeToString() for x in records], object).reshape(shape)), description)


@recipes.add("parse_single_sequence_example", parser)
def sequence_example(draw):
    context = described(draw, "FixedLenFeature", "VarLenFeature") if draw.flag(0.7) else {}
    lists = described(draw, "FixedLenSequenceFeature", "VarLenFeature") if draw.flag(0.9) else {}
    record = tf.train.SequenceExample(context=some_features(draw, context))
    for key, (kind, dtype, shape, _) in lists.items():
        kind = kind.replace("Sequence", "")
        steps = [feature(draw, dtype, count(draw, kind, shape)) for _ in range(draw.integer(0, 3))]
        if steps:
            record.feature_lists.MergeFrom(
                tf.train.FeatureLists(feature_list={key: tf.train.FeatureList(feature=steps)})
            )
    return Call(draw.fed(record.SerializeToString(), object), context, lists)


@pytest.mark.parametrize("name", recipes)
def test_namesake(official, name):
    recipes.check(official, name)


def test_written_examples_come_back_through_a_dataset(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "records") as writer:
        for ids in ([1, 2], [], [3]):
            features = {
                "ids": tf.train.Feature(int64_list=tf.train.Int64List(value=ids)),
                "weight": tf.train.Feature(float_list=tf.train.FloatList(value=[len(ids)])),
                "tag": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"x"])),
            }
            writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())
    wanted = {"ids": tf.io.VarLenFeature(tf.int64), "weight": tf.io.FixedLenFeature([], tf.float32)}
    records = tf.data.TFRecordDataset(tmp_path / "records")
    one_by_one = records.map(lambda record: tf.io.parse_single_example(record, wanted)).batch(3)
    for dataset in (one_by_one, records.batch(3).parse_example(wanted)):
        (batch,) = dataset.as_numpy_iterator()
        assert batch["weight"].tolist() == [2, 0, 1]
        assert [part.tolist() for part in batch["ids"]] == [[[0, 0], [0, 1], [2, 0]], [1, 2, 3], [3, 2]]


@pytest.mark.parametrize("shape", [[2**40], [1] * 254])
def test_shapes_that_would_end_the_process_are_refused(shape):
    with pytest.raises(ValueError, match="larger shape"):
        tf.io.parse_example([b""], {"a": tf.io.FixedLenFeature(shape, tf.int64)})
