"""Checkpoints: ours and official TensorFlow's are interchangeable, and a failed save or restore loses nothing."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.support import assert_identical, ref_variable, run_python

import tf_cffi as tf
from tf_cffi.train import meta_graphs

W = np.arange(6, dtype=np.float32).reshape(2, 3)


def initialized(session, *values):
    variables = [tf.Variable(value, name=name) for name, value in zip("abc", values, strict=False)]
    session.run(tf.variables_initializer(variables))
    return variables


def test_official_tensorflow_reads_our_checkpoint(official, session, tmp_path):
    w, step = tf.Variable(W, name="w"), tf.Variable(np.int64(7), trainable=False, name="step")
    ref_variable([b"a\0", b"\xff"], "words", trainable=False)
    tf.add_to_collection("outputs", tf.identity(w * 2, name="y"))
    tf.add_to_collection("objects", object())
    session.run(tf.global_variables_initializer())
    session.run(w.assign_add(tf.ones([2, 3])))
    prefix = tf.train.Saver().save(session, tmp_path / "é b" / "model", global_step=step)
    assert prefix == str(tmp_path / "é b" / "model-7") == official.train.latest_checkpoint(str(tmp_path / "é b"))
    assert_identical(official.train.load_checkpoint(prefix).get_tensor("w"), W + 1)
    v1 = official.compat.v1
    with official.Graph().as_default(), v1.Session() as theirs:
        v1.train.import_meta_graph(f"{prefix}.meta").restore(theirs, prefix)
        assert [variable.name for variable in v1.trainable_variables()] == ["w:0"]
        assert [np.asarray(value).tolist() for value in theirs.run(v1.global_variables())[1:]] == [7, [b"a\0", b"\xff"]]
        assert_identical(theirs.run(v1.get_collection("outputs")[0]), 2 * W + 2)
        theirs.run(v1.global_variables_initializer())
        assert_identical(theirs.run("y:0"), 2 * W)
        v1.train.Saver().restore(theirs, prefix)
        assert_identical(theirs.run("y:0"), 2 * W + 2)
    with tf.load(tmp_path / "é b") as model:
        assert set(model.variables) == {"w", "step", "words"}
        assert_identical(model.run("y:0"), 2 * W + 2)


@pytest.mark.parametrize("options", [{}, {"sharded": True}, {"write_version": 1}], ids=str)
def test_we_read_and_rewrite_official_checkpoints(official, session, tmp_path, options):
    v1 = official.compat.v1
    with official.Graph().as_default(), v1.Session() as theirs:
        with v1.device("/cpu:0"):
            v1.get_variable("ref", initializer=W, use_resource=False)
        parts = v1.get_variable("parts", [5, 2], partitioner=v1.fixed_size_partitioner(2), use_resource=True)
        whole = official.identity(parts, name="whole")
        table = official.lookup.experimental.MutableHashTable(official.int64, official.int64, -1, name="table")
        official.identity(table.lookup(official.constant([3], official.int64)), name="found")
        theirs.run([v1.global_variables_initializer(), table.insert(np.int64([3]), np.int64([4]))])
        expected, their_saver = theirs.run(whole), v1.train.Saver(**options)
        prefix = their_saver.save(theirs, str(tmp_path / "theirs"))

        assert_identical(tf.train.load_checkpoint(prefix).get_tensor("ref"), W)
        with session.graph.as_default():
            imported = tf.train.import_meta_graph(f"{prefix}.meta", clear_devices=True)
        imported.restore(session, prefix)
        assert {op.device for op in session.graph.get_operations()} == {""}
        assert_identical(session.run("whole:0"), expected)
        for saver in (imported, tf.train.Saver()):
            ours = saver.save(session, tmp_path / "ours")
            assert tf.train.list_variables(ours) == official.train.list_variables(prefix)
            theirs.run([v1.global_variables_initializer(), table.remove(np.int64([3]))])
            their_saver.restore(theirs, ours)
            assert_identical(theirs.run(whole), expected)
            assert theirs.run("found:0") == [4]
    assert_identical(tf.train.load_checkpoint(ours).get_tensor("parts"), expected)
    with tf.load(ours) as model:
        assert_identical(model.run("whole:0"), expected)
        assert model.run("found:0") == [4]


def test_reader_takes_any_name_of_a_checkpoint_and_survives_any_key(session, tmp_path):
    a, b = initialized(session, W, "text")
    folder = tmp_path / "run [1] *é"
    saver = tf.train.Saver({"one": a, "twö": b})
    prefix = saver.save(session, folder / "m[0]")
    for path in (prefix, folder, *folder.iterdir()):
        assert tf.train.list_variables(path) == [("one", [2, 3]), ("twö", [])]
    reader = tf.train.load_checkpoint(prefix)
    assert reader.get_variable_to_dtype_map() == {"one": tf.float32, "twö": tf.string}
    assert reader.get_tensor("twö") == b"text"
    for key in ("", "on", "one\0", None):
        assert not reader.has_tensor(key)
        with pytest.raises(tf.errors.NotFoundError, match="closest names"):
            reader.get_tensor(key)
    moved = shutil.move(folder, tmp_path / "moved [2]")
    a.load(W * 0)
    saver.restore(session, tf.train.latest_checkpoint(moved))
    assert_identical(session.run(a), W)
    assert tf.train.latest_checkpoint(tmp_path / "absent") is None
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        tf.train.load_checkpoint(tmp_path)


def test_damaged_index_is_an_error(session, tmp_path):
    prefix = tf.train.Saver(initialized(session, W, W)).save(session, tmp_path / "m")
    index = (tmp_path / "m.index").read_bytes()
    for damaged in (b"", index[:-9], index[:9] + b"\xff\xff" + index[11:]):
        (tmp_path / "m.index").write_bytes(damaged)
        with pytest.raises(tf.errors.DataLossError, match="damaged"):
            tf.train.load_checkpoint(prefix)


def test_failed_restore_changes_nothing(session, tmp_path):
    a, b, c = initialized(session, W, W[0], np.int32(W))
    saver = tf.train.Saver([a, b])
    prefix = saver.save(session, tmp_path / "m")
    a.load(W + 1)
    for variables, error, message in [
        ({"a": a, "bb": b}, tf.errors.NotFoundError, "'bb'.*closest names are: b"),
        ({"b": a, "a": b}, tf.errors.InvalidArgumentError, r"shape \(3,\) there.*\(2, 3\) in the graph"),
        ({"a": c}, tf.errors.InvalidArgumentError, "float32.*int32"),
    ]:
        with pytest.raises(error, match=message):
            tf.train.Saver(variables).restore(session, prefix)
    os.truncate(f"{prefix}.data-00000-of-00001", W.nbytes + 2)
    with pytest.raises(tf.errors.DataLossError, match="truncated"):
        saver.restore(session, prefix)
    assert_identical(session.run(a), W + 1)


def test_old_checkpoints_are_deleted_and_the_graph_does_not_grow(session, graph, tmp_path):
    saver = tf.train.Saver(initialized(session, W), max_to_keep=2)
    (tmp_path / "m-1").write_text("notes")
    graph.finalize()
    count = graph.operation_count
    for step in (1, 2, 3, 2, np.int64(4)):
        saver.save(session, tmp_path / "m", step, write_meta_graph=False)
    assert saver.last_checkpoints == [str(tmp_path / "m-2"), str(tmp_path / "m-4")]
    kept = {f"m-{step}.{part}" for step in (2, 4) for part in ("index", "data-00000-of-00001")}
    assert set(os.listdir(tmp_path)) == {"checkpoint", "m-1", *kept}
    assert not any(path.is_symlink() for path in tmp_path.iterdir())
    later = tf.train.Saver(max_to_keep=1)
    later.recover_last_checkpoints(saver.last_checkpoints)
    later.save(session, tmp_path / "m", 5)
    assert [path.name for path in tmp_path.glob("*.index")] == ["m-5.index"]
    assert graph.operation_count == count


def test_imports_under_two_scopes_are_independent(session, tmp_path):
    (a,) = initialized(session, 1.0)
    saver = tf.train.Saver()
    first = saver.save(session, tmp_path / "m", 1)
    a.load(2.0)
    second = saver.save(session, tmp_path / "m", 2)
    for scope, prefix in (("x", first), ("y", second)):
        tf.train.import_meta_graph(f"{first}.meta", import_scope=scope).restore(session, prefix)
    assert session.run({v.name: v for v in tf.trainable_variables()}) == {"a:0": 2, "x/a:0": 1, "y/a:0": 2}
    with pytest.raises(ValueError, match="import_scope"):
        tf.train.import_meta_graph(f"{first}.meta")


def test_initial_values_too_large_for_the_graph_file_are_left_out(session, tmp_path, monkeypatch):
    monkeypatch.setattr(meta_graphs, "_MAX_CONSTANT_BYTES", 1000)
    prefix = tf.train.Saver(initialized(session, np.ones(10_000))).save(session, tmp_path / "m")
    assert os.path.getsize(f"{prefix}.meta") < 10_000
    with tf.load(prefix) as model:
        assert model.run(model.variables["a"]).sum() == 10_000


def test_mistakes_are_named(session, tmp_path):
    with pytest.raises(ValueError, match="no variables"):
        tf.train.Saver()
    variable = tf.Variable(1.0, name="forgotten")
    with pytest.raises(TypeError, match="neither a variable"):
        tf.train.Saver([variable + 1])
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"(?s)not initialized.*forgotten"):
        tf.train.Saver().save(session, tmp_path / "m")
    with pytest.raises(ValueError, match="another graph"):
        tf.train.Saver().save(tf.Session(tf.Graph()), tmp_path / "m")
    with pytest.raises(ValueError, match="prefix"):
        tf.train.Saver().save(session, tmp_path / "checkpoint")
    with pytest.raises(ValueError, match="is None"):
        tf.train.Saver().restore(session, None)
    assert os.listdir(tmp_path) == []


def test_threads_can_save_to_one_name(session, tmp_path):
    saver = tf.train.Saver(initialized(session, W))
    with ThreadPoolExecutor(4) as pool:
        (prefix,) = set(pool.map(lambda _: saver.save(session, tmp_path / "m"), range(12)))
    assert_identical(tf.train.load_checkpoint(prefix).get_tensor("a"), W)
    assert len(os.listdir(tmp_path)) == 4


def test_file_system_without_links(session, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse)
    (a,) = initialized(session, 1.0)
    for value in (2.0, 3.0):
        a.load(value)
        assert tf.train.load_checkpoint(tf.train.Saver().save(session, tmp_path / "m")).get_tensor("a") == value


def test_full_disk_leaves_the_previous_save(tmp_path):
    code = """
        import os, resource, numpy as np, pytest, tf_cffi as tf
        w = tf.Variable(tf.fill([100_000], 1.0), name="w")
        session, saver, total = tf.Session(), tf.train.Saver(), tf.reduce_sum(w)
        saves = [lambda: saver.save(session, "ckpt/m"), lambda: tf.save("model", session, {"f": ({}, {"y": total})})]
        session.run(w.initializer)
        for save in saves:
            save()
        listing = sorted(os.walk("."))
        session.run(w.assign(w * 2))
        for limit in (0, 100_000, 399_999):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            for save in saves:
                with pytest.raises((OSError, tf.errors.OpError), match="too large"):
                    save()
        assert [(at, sorted(names)) for at, _, names in sorted(os.walk("."))] == [(a, sorted(n)) for a, _, n in listing]
        print(tf.load("ckpt").run(total.name), tf.load("model")()["y"])
    """
    assert run_python(code, cwd=tmp_path).stdout.split() == ["100000.0"] * 2


def test_each_save_holds_the_graph_as_it_is_then(session, tmp_path):
    initialized(session, W)
    x, saver = tf.placeholder(tf.float32, name="x"), tf.train.Saver()

    def saved():
        with tf.Graph().as_default() as graph:
            tf.train.import_meta_graph(saver.save(session, tmp_path / "model") + ".meta")
        return graph

    assert saved().get_tensor_by_name("x:0").shape.rank is None
    x.set_shape([2])
    assert saved().get_tensor_by_name("x:0").shape == (2,)
    tf.add_to_collection("notes", b"later")
    assert saved().get_collection("notes") == [b"later"]
    tf.identity(x, name="y")
    assert saved().get_operation_by_name("y").type == "Identity"


def test_the_official_arguments_of_a_saver(session, tmp_path):
    later, empty = tf.train.Saver(defer_build=True, pad_step_number=True), tf.train.Saver(allow_empty=True)
    (a,) = initialized(session, W)
    assert empty.save(session, tmp_path / "m") is empty.restore(session, tmp_path / "m") is None
    with pytest.raises(RuntimeError, match="build"):
        later.save(session, tmp_path / "m")
    later.build()
    assert later.save(session, tmp_path / "m", 7) == str(tmp_path / "m-00000007")

    saver = tf.train.Saver([a], False, True, 1, 1.0, "mine")
    for step in 1, 2:
        prefix = saver.save(session, tmp_path / "n", step, None, "graph")
    assert [path.name for path in tmp_path.glob("*.graph")] == ["n-2.graph"]
    flat = tf.Variable(tf.zeros([6]))
    tf.train.Saver({"a": flat}, reshape=True).restore(session, prefix)
    assert_identical(session.run(flat), W.ravel())
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        tf.train.Saver({"a": tf.Variable(tf.zeros([5]))}, reshape=True).restore(session, prefix)
    a.load(W * 0)
    tf.train.Saver.from_proto(saver.to_proto("mine"), "mine").restore(session, prefix)
    assert_identical(session.run(a), W)
    for argument in {"builder": object()}, {"write_version": 3}:
        with pytest.raises(ValueError, match=next(iter(argument))):
            tf.train.Saver(**argument)


def test_the_official_arguments_of_graph_files(official, session, graph, tmp_path):
    (a,) = initialized(session, W)
    tf.matmul(a, a, transpose_b=True, name="y")
    tf.train.Saver(name="other")
    saver = tf.train.Saver()
    prefix = saver.save(session, tmp_path / "m", write_meta_graph=False)
    exported = saver.export_meta_graph(f"{prefix}.meta", clear_extraneous_savers=True, strip_default_attrs=True)
    nodes = {node.name: node for node in exported.graph_def.node}
    assert not any(name.startswith("other/") for name in nodes)
    assert ("transpose_a" in nodes["y"].attr, "transpose_b" in nodes["y"].attr) == (False, True)
    with official.Graph().as_default(), official.compat.v1.Session() as theirs:
        official.compat.v1.train.import_meta_graph(f"{prefix}.meta").restore(theirs, prefix)
        assert_identical(theirs.run("y:0"), W @ W.T)
    assert_identical(tf.load(prefix).run("y:0"), W @ W.T)

    info = official.compat.v1.MetaGraphDef.MetaInfoDef(tags=["mine"])
    given = tf.train.export_meta_graph(None, info, exported.graph_def)
    assert (given.meta_info_def.tags, given.graph_def) == (["mine"], exported.graph_def)
    other = tf.Graph()
    tf.train.import_meta_graph(given, graph=other, restore_collections_predicate=lambda key: key == "variables")
    assert [len(other.get_collection(key)) for key in ("variables", "trainable_variables")] == [1, 0]
    for argument in {"export_scope": "a"}, {"save_debug_info": True}:
        with pytest.raises(ValueError, match=next(iter(argument))):
            saver.export_meta_graph(**argument)
