"""Reading, writing and listing files, which are always local."""

import pytest

import tf_cffi as tf


def test_a_file_is_written_with_its_folders_and_read_back(tmp_path, session):
    path = tmp_path / "new folder" / "é.bin"
    session.run(tf.io.write_file(path, b"\0\xff"))
    name = tf.placeholder(tf.string, [])
    assert session.run([tf.io.read_file(path), tf.io.read_file(name)], {name: str(path)}) == [b"\0\xff"] * 2
    with tf.eager():
        tf.io.write_file(str(path), "second")
        assert tf.io.read_file(tf.constant(str(path))).numpy() == b"second"
        with pytest.raises(tf.errors.NotFoundError, match="missing"):
            tf.io.read_file(tmp_path / "missing")
    assert list(tf.data.Dataset.from_tensors(str(path)).map(tf.io.read_file).as_numpy_iterator()) == [b"second"]


def test_a_name_like_a_url_is_a_local_path(tmp_path, monkeypatch, session):
    monkeypatch.chdir(tmp_path)
    url = "unknown://folder/file"  # no file system has this scheme, so a failure reaches nothing
    name = tf.placeholder(tf.string, [])
    session.run(tf.io.write_file(name, "text"), {name: url})
    assert (tmp_path / "unknown:" / "folder" / "file").read_text() == "text"
    for given in (url, name, tf.constant(url), tf.Tensor(url)):
        with session.graph.as_default():
            text, found = session.run([tf.io.read_file(given), tf.io.matching_files(given)], {name: url})
        assert (text, len(found)) == (b"text", 1)


@pytest.mark.parametrize("pattern", ["*.txt", "./*/*", ["b*", "a*"], "none*", "folder/c.txt"])
def test_matching_files_gives_the_official_names(official, tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    for name in ("a.txt", "b.txt", "folder/c.txt"):
        (tmp_path / name).touch()
    with tf.eager():
        assert tf.io.matching_files(pattern).numpy().tolist() == official.io.matching_files(pattern).numpy().tolist()


@pytest.mark.parametrize("as_text", [True, False])
def test_a_written_graph_loads(tmp_path, graph, as_text):
    tf.multiply(tf.placeholder(tf.float32, [], name="x"), 0.1, name="y")
    name = "graph.pbtxt" if as_text else "graph.pb"
    path = tf.io.write_graph(graph if as_text else graph.as_graph_def(), tmp_path / "logs", name, as_text)
    assert path == str(tmp_path / "logs" / name)
    with tf.load(path) as model:
        assert model.run("y:0", {"x:0": 1}) == pytest.approx(0.1, rel=1e-7)


def test_a_file_is_read_afresh_and_in_order(tmp_path, graph):
    session = tf.Session(graph)
    path = tmp_path / "note"
    read, listed = tf.io.read_file(path), tf.io.matching_files(tmp_path / "*.txt")
    traced = tf.function(lambda suffix: tf.io.read_file(path) + suffix)

    @tf.function
    def swap(text):
        before = tf.io.read_file(path)
        tf.io.write_file(path, text)
        return before, tf.io.read_file(path)

    for count, text in enumerate([b"a", b"b", b"c"]):
        path.write_bytes(text)
        assert session.run([read, tf.size(listed)]) == [text, count]
        assert traced(tf.Tensor("!")).numpy() == text + b"!"
        assert [each.numpy() for each in swap(tf.Tensor("new"))] == [text, b"new"]
        (tmp_path / f"{count}.txt").touch()
