"""TensorShape, `tf.nest` and static values, against the official ones."""

import collections
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tf_cffi as tf

SHAPES = st.none() | st.lists(st.sampled_from([None, 0, 1, 2, 3]), max_size=3)
Pair = collections.namedtuple("Pair", "left right")
STRUCTURES = st.recursive(
    st.sampled_from([1, "text", None, 2.5]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.tuples(inner, inner)
        | st.builds(Pair, inner, inner)
        | st.dictionaries(st.sampled_from("cab"), inner, max_size=2)
        | st.dictionaries(st.sampled_from("cab"), inner, max_size=2).map(collections.OrderedDict)
    ),
    max_leaves=4,
)


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except (TypeError, ValueError, IndexError) as error:
        return type(error)
    return ("shape", None if result.rank is None else result.as_list()) if hasattr(result, "rank") else result


@settings(max_examples=150)
@given(SHAPES, SHAPES, st.integers(0, 3))
def test_a_shape_answers_as_the_official_one(official, first, second, number):
    methods = {
        (): "as_list is_fully_defined num_elements assert_is_fully_defined",
        (second and tuple(second),): "is_compatible_with merge_with concatenate most_specific_compatible_shape",
        (number,): "with_rank with_rank_at_least with_rank_at_most assert_has_rank __getitem__",
    } if second != [] else {(tuple(second),): "is_compatible_with merge_with"}  # fmt: skip
    questions = [operator.methodcaller(name, *given) for given, names in methods.items() for name in names.split()]
    questions += [len, list, operator.attrgetter("rank", "ndims"), lambda s: s[number:], lambda s: s[:number]]
    questions += [lambda s: s == second, lambda s: s != second, lambda s: s + type(s)(second)]
    questions += [lambda s: s.as_proto().SerializeToString(), lambda s: s.dims and [d.value for d in s.dims]]
    for question in questions:
        assert outcome(question, tf.TensorShape(first)) == outcome(question, official.TensorShape(first)), question


def test_a_shape_is_still_a_tuple():
    shape = tf.placeholder(tf.float32, [None, 2, 3]).shape
    assert isinstance(shape, tuple) and shape == (None, 2, 3) == shape and shape == [None, 2, 3]
    assert shape != (-1, 2, 3) and {(None, 2, 3): "found"}[shape] == "found"
    assert (-1,) + shape[1:] == (-1, 2, 3) and shape[1:] + (-1,) == (2, 3, -1)  # noqa: RUF005
    assert repr(shape) == "(None, 2, 3)" and np.zeros(shape[1:]).shape == (2, 3)
    assert pickle.loads(pickle.dumps(shape)).as_list() == [None, 2, 3]
    assert tf.Tensor([1.0]).shape.num_elements() == tf.Variable([1.0]).get_shape().rank == 1


def test_an_unknown_rank_is_never_taken_for_a_scalar():
    shape = tf.placeholder(tf.float32).shape
    assert shape.rank is None and shape != () and () != shape and shape == None  # noqa: E711, SIM300
    assert tf.placeholder(tf.int32, shape).shape.rank is pickle.loads(pickle.dumps(shape)).rank is None
    for use in (len, list, np.zeros, tf.zeros, tf.constant, lambda shape: tf.reshape(1.0, shape)):
        with pytest.raises((TypeError, ValueError)):
            use(shape)


@pytest.mark.parametrize("sizes", [(), (2, 3)])
def test_a_known_shape_is_a_tensor_of_integers(sizes):
    with tf.eager():
        x = tf.ones(sizes)
        assert tf.constant(x.shape).dtype == tf.int32
        assert tf.zeros(x.shape).shape == tf.reshape(x, x.shape).shape == tf.random.normal(x.shape).shape == sizes
        assert tf.reshape(x, x.shape).shape == sizes  # from the cache of calls


@settings(max_examples=300)
@given(STRUCTURES, STRUCTURES, st.booleans())
def test_nest_does_what_the_official_one_does(official, first, second, check_types):
    questions = [
        lambda nest: (nest.flatten(first), nest.is_nested(first)),
        lambda nest: nest.pack_sequence_as(first, nest.flatten(second)),
        lambda nest: nest.map_structure(str, first),
        lambda nest: nest.map_structure(lambda *pair: str(pair), first, second, check_types=check_types),
        lambda nest: nest.assert_same_structure(first, second, check_types),
    ]
    for number, question in enumerate(questions):
        assert repr(outcome(question, tf.nest)) == repr(outcome(question, official.nest)), number


def test_nest_leaves_shapes_whole_and_opens_composites_on_request():
    gradient = tf.IndexedSlices(tf.ones([1, 2]), tf.constant([0]), tf.constant([3, 2]))
    assert tf.nest.flatten([gradient.shape, gradient]) == [gradient.shape, gradient]
    copy = tf.nest.map_structure(tf.identity, {"g": gradient}, expand_composites=True)["g"]
    assert copy.values.op.inputs[0] is gradient.values


STATIC = [
    lambda tf, x: tf.constant([[1.5, 2]]),
    lambda tf, x: tf.constant("text"),
    lambda tf, x: x,
    lambda tf, x: tf.rank(x),
    lambda tf, x: tf.shape(x),
    lambda tf, x: tf.size(tf.zeros([2, 5])),
    lambda tf, x: tf.cast(tf.concat([tf.range(3), tf.fill([2], 7)], 0), tf.float64),
    lambda tf, x: tf.stack([tf.constant(1), tf.shape(x)[0]]),
    lambda tf, x: tf.unstack(tf.identity(tf.constant([4, 5])))[1],
    lambda tf, x: tf.placeholder_with_default(3, []),
    lambda tf, x: tf.random_uniform([2]),
    lambda tf, x: [1, 2],
]


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("case", STATIC)
def test_static_values_are_the_official_ones(official, case, partial):
    found = []
    for package in (tf, official.compat.v1):
        with package.Graph().as_default():
            value = case(package, package.placeholder(package.float32, [None, 3]))
            found.append(np.asarray(package.get_static_value(value, partial)))
    assert found[0].tolist() == found[1].tolist()
    assert found[0].dtype == found[1].dtype


def test_a_value_that_was_given_out_cannot_be_fed_behind_its_back(session):
    count = tf.constant(2)
    doubled = tf.constant(2 * int(tf.get_static_value(tf.identity(count)))) + count
    with pytest.raises(ValueError, match="Cannot feed"):
        session.run(doubled, {count: 5})


PROTOS = [
    (3,), (2.5,), ([1, 2], "int64"), ("é",), ([b"a\0", b""],), ([1.0, 2.0], None, [2, 2]), (True, None, [3]),
    (np.ones((2, 0)),), (np.float16([1, 2]),), (1 + 2j,), (np.uint8(7),), (np.arange(6).reshape(2, 3).T,),
]  # fmt: skip


@pytest.mark.parametrize("arguments", PROTOS, ids=repr)
def test_each_package_reads_the_tensor_protos_of_the_other(official, arguments):
    ours, theirs = tf.make_tensor_proto(*arguments), official.make_tensor_proto(*arguments)
    expected = official.make_ndarray(theirs)
    for array in (tf.make_ndarray(theirs), tf.make_ndarray(ours), official.make_ndarray(ours)):
        np.testing.assert_array_equal(array, expected, strict=True)
    assert (ours.int_val, ours.float_val) == (theirs.int_val, theirs.float_val) or len(arguments) == 3


def test_a_tensor_proto_with_too_few_bytes_is_refused():
    proto = tf.make_tensor_proto([1, 2, 3])
    proto.tensor_shape.dim[0].size = 4
    with pytest.raises(ValueError, match="12 bytes"):
        tf.make_ndarray(proto)


def test_modes_and_kinds(session):
    x = tf.placeholder(tf.float32)
    assert [tf.is_tensor(v) for v in (x, tf.Tensor(1), tf.Variable(1), np.ones(1), 1)] == [True] * 3 + [False] * 2
    assert not tf.executing_eagerly()
    with tf.eager():
        assert tf.executing_eagerly()
        assert not tf.function(lambda: tf.constant(tf.executing_eagerly()))()
    checked = tf.ensure_shape(x, [None, 2])
    assert checked.shape == (None, 2)
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(checked, {x: [1, 2]})
