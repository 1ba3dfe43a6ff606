"""Lookup tables: their answers against the official ones, and their life in traces, datasets, graphs and files."""

import contextlib
import shutil

import numpy as np
import pytest
from helpers.text_calls import parts

import tf_cffi as tf

LINE, NUMBER = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
WORDS, IDS = ["emu", "cat", "dog", "é"], [-1, 0, 1, 2]


def eager_answers(package, make, keys):
    with tf.eager():
        try:
            table = make(package)
            return [np.asarray(x.numpy()).tolist() for x in parts([table.lookup(keys(package)), table.size()])]
        except (ValueError, TypeError, package.errors.OpError):
            return "refused"


KEYS = {
    "scalar": lambda tf: tf.constant("dog"),
    "matrix": lambda tf: tf.constant([["cat", "x"], ["", "é"]]),
    "empty": lambda tf: tf.constant([], tf.string),
    "ragged": lambda tf: tf.strings.split(["cat x", "", "dog"]),
    "sparse": lambda tf: tf.strings.split(["cat x", "", "dog"]).to_sparse(),
    "int64": lambda tf: tf.constant([5, 7, -1, 2**40], tf.int64),
    "int32": lambda tf: tf.constant([5, 7, -1]),
}


def pairs(tf, keys, values, *dtypes):
    return tf.lookup.KeyValueTensorInitializer(keys, values, *dtypes)


TABLES = {
    "words": lambda tf: tf.lookup.StaticHashTable(pairs(tf, ["cat", "dog"], [0.5, 2.0]), -1),
    "names": lambda tf: tf.lookup.StaticHashTable(pairs(tf, [5, 6], ["a", "b"], tf.int64), "?"),
    "int32": lambda tf: tf.lookup.StaticHashTable(pairs(tf, [5, 6], [1, 2]), 0),
    "empty": lambda tf: tf.lookup.StaticHashTable(pairs(tf, [], [], tf.string, tf.int64), 3),
    "repeated": lambda tf: tf.lookup.StaticHashTable(pairs(tf, ["cat", "cat"], [1, 2]), 0),
    "uneven": lambda tf: tf.lookup.StaticHashTable(pairs(tf, ["cat"], [1, 2]), 0),
    "vector default": lambda tf: tf.lookup.StaticHashTable(pairs(tf, ["cat"], [1]), [0, 0]),
    "vocabulary": lambda tf: tf.lookup.StaticVocabularyTable(pairs(tf, ["cat", "dog"], [0, 1], None, tf.int64), 9),
    "ids": lambda tf: tf.lookup.StaticVocabularyTable(pairs(tf, [5, 6], [0, 1], tf.int64, tf.int64), 9),
    "int32 ids": lambda tf: tf.lookup.StaticVocabularyTable(pairs(tf, ["cat"], [0]), 9),
    "buckets": lambda tf: tf.lookup.StaticVocabularyTable(None, 1000),
    "no buckets": lambda tf: tf.lookup.StaticVocabularyTable(None, 0),
}


@pytest.mark.parametrize("table", TABLES)
def test_tables_answer_as_the_official_ones(official, table):
    for keys in KEYS.values():
        assert eager_answers(tf, TABLES[table], keys) == eager_answers(official, TABLES[table], keys)


def test_text_files_are_read_as_the_official_package_reads_them(official, tmp_path):
    random, accepted = np.random.default_rng(0), 0
    contents = [
        "cat\t5\t1.5\ndog\t7\t2\n",
        "cat\t 5\t\r\ndog\t7\tx",
        "5\n7\n",
        "cat\n\ndog\n",
        "",
        "cat\t5\ndog\n",
        "5,cat\n7,é",
    ]
    columns = [("string", LINE), ("string", 0), ("int64", NUMBER), ("int64", 1), ("int32", 1), ("int64", LINE)]
    others = [("float32", 2), ("string", 1), ("int32", NUMBER), ("string", -3), ("int64", 0)]

    def choice(options):
        return options[random.integers(len(options))]

    for round in range(300):
        path = tmp_path / f"{round}.txt"
        path.write_bytes(choice(contents[:1] * 3 + contents).encode())
        key, value = choice(columns[:4] + columns), choice(columns + others)
        options = choice([None, None, None, 1, 2, 3, 0]), choice(["\t"] * 5 + [",", "ab"]), None, choice([0, 0, 2])

        def make(tf, path=path, key=key, value=value, options=options):
            key, value = ((getattr(tf, dtype), index) for dtype, index in (key, value))
            initializer = tf.lookup.TextFileInitializer(str(path), *key, *value, *options)
            return tf.lookup.StaticHashTable(initializer, "?" if value[0] == tf.string else -1)

        keys = KEYS["matrix" if key[0] == "string" else key[0]]
        expected = eager_answers(official, make, keys)
        assert eager_answers(tf, make, keys) == expected, (path.read_text(), key, value, options)
        accepted += expected != "refused"
    assert accepted > 50


@pytest.fixture
def vocabulary(tmp_path):
    (tmp_path / "my words").mkdir()
    path = tmp_path / "my words" / "vocabulary.txt"
    path.write_bytes("\ufeffcat\r\ndog\r\né\r\n\r\n".encode())
    return path


@pytest.fixture(params=["file", "lists", "computed"])
def make_table(request, vocabulary):
    def make():
        if request.param == "file":
            return tf.lookup.StaticHashTable(
                tf.lookup.TextFileInitializer(vocabulary, tf.string, LINE, tf.int64, NUMBER), -1
            )
        if request.param == "lists":
            return tf.lookup.StaticHashTable(pairs(tf, WORDS[1:], IDS[1:], None, tf.int64), -1)
        initializer = pairs(tf, tf.constant(WORDS[1:]), tf.range(3, dtype=tf.int64))
        return tf.lookup.StaticHashTable(initializer, tf.constant(-1, tf.int64))

    return make


@pytest.mark.parametrize("block", [tf.eager, contextlib.nullcontext])
def test_one_table_works_everywhere(make_table, block):
    with block():
        table = make_table()
    traced, words = tf.function(lambda words: table[words]), tf.Tensor(WORDS)
    assert table.lookup(words).numpy().tolist() == traced(words).numpy().tolist() == IDS
    dataset = tf.data.Dataset.from_tensor_slices(WORDS).map(table.lookup)
    assert list(dataset.as_numpy_iterator()) == IDS
    for graph in (tf.get_default_graph(), tf.Graph()):
        with graph.as_default(), tf.Session() as session:
            words, iterator = tf.constant(WORDS), dataset.batch(4).make_initializable_iterator()
            in_branch = tf.cond(tf.constant(True), lambda: table[WORDS], lambda: -table[WORDS])
            results = [table[words], traced(words), in_branch, iterator.get_next()]
            for _ in range(2):
                session.run([tf.tables_initializer(), table.initializer])
            session.run(iterator.initializer)
            assert np.array(session.run(results)).tolist() == [IDS] * 4
            assert dict(zip(*session.run(table.export()), strict=True)) == {b"cat": 0, b"dog": 1, "é".encode(): 2}


def test_a_table_can_be_made_inside_a_function(make_table):
    assert tf.function(lambda words: make_table()[words])(tf.Tensor(WORDS)).numpy().tolist() == IDS
    dataset = tf.data.Dataset.from_tensor_slices(WORDS).map(lambda word: make_table()[word])
    assert list(dataset.as_numpy_iterator()) == IDS


def test_a_graph_has_to_fill_its_tables_and_can_feed_them(vocabulary, session):
    name = tf.placeholder(tf.string, [])
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(name, tf.string, 0, tf.int64, NUMBER), -1)
    initializer, ids = tf.tables_initializer(), table[WORDS]
    with pytest.raises(tf.errors.FailedPreconditionError):
        session.run(ids)
    session.run(initializer, {name: str(vocabulary)})
    assert session.run(ids).tolist() == IDS
    with tf.eager(), pytest.raises(ValueError, match="only at the top level of that graph"):
        table[tf.Tensor(WORDS)]


@pytest.mark.parametrize("source", ["function", "session"])
def test_a_saved_table_needs_nothing_but_its_folder(official, make_table, vocabulary, tmp_path, session, source):
    saved, table = tmp_path / "saved", make_table()
    if source == "function":
        tf.save(saved, tf.function(lambda words: {"ids": table[words]}, [tf.TensorSpec([None], tf.string)]))
    else:
        words = tf.placeholder(tf.string, [None])
        session.run(tf.tables_initializer())
        tf.save(saved, session, {"serving_default": ({"words": words}, {"ids": table[words]})})
    shutil.rmtree(vocabulary.parent)
    moved = saved.rename(tmp_path / "moved")
    for freeze in (False, True):
        with tf.load(moved, freeze=freeze) as model:
            assert model(words=WORDS)["ids"].tolist() == IDS
    loaded = official.saved_model.load(str(moved))
    assert loaded.signatures["serving_default"](words=official.constant(WORDS))["ids"].numpy().tolist() == IDS


def test_a_frozen_graph_keeps_its_table(make_table, tmp_path, session):
    ids = tf.identity(make_table()[tf.placeholder(tf.string, [None], name="words")], name="ids")
    session.run(tf.tables_initializer())
    with tf.load(tf.io.write_graph(tf.freeze(session, ids), tmp_path, "frozen.pb", as_text=False)) as model:
        assert model.run("ids:0", {"words:0": WORDS}).tolist() == IDS


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        (b"a\n\nb\n", {}, r"(?s)lines are empty.*2"),
        ("a\nb\n".encode("utf-16"), {}, "UTF-16"),
        (b"a\n", {"vocab_size": 2}, "fewer lines"),
        (b"a\t1\nb\n", {"value_index": 1}, "no column 1"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(vocabulary, contents, options, message):
    vocabulary.write_bytes(contents)
    initializer = tf.lookup.TextFileInitializer(
        vocabulary, tf.string, 0, tf.int64, **{"value_index": NUMBER, **options}
    )
    with tf.eager(), pytest.raises(tf.errors.InvalidArgumentError, match=rf"{message}.*vocabulary\.txt"):
        tf.lookup.StaticHashTable(initializer, -1)
