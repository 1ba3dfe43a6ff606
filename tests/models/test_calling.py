"""Calling a model with a dict, a DataFrame or a time-out, and pickling it."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers.exporting import export_v1, signature_def, v1_session, write_graph

import tf_cffi as tf
from tf_cffi.models.inspecting.outline import Outline
from tf_cffi.models.stored_model import read_model


@pytest.fixture(scope="module")
def path(official, tmp_path_factory):
    v1 = official.compat.v1
    with v1_session(official) as session:
        fare, seats = v1.placeholder("float32", [None, 1]), v1.placeholder("int32", [None])
        firm, matrix = v1.placeholder("string", [None, 1]), v1.placeholder("float32", [None, 2])
        scale, tags, limit = (
            v1.Variable(2.0, name="scale"),
            v1.sparse_placeholder("string"),
            v1.placeholder("int64", []),
        )
        records = v1.placeholder("string", [None])
        parsed = v1.parse_example(records, {"a": v1.FixedLenFeature([], "float32"), "b": v1.VarLenFeature("int64")})
        row = {"fare": fare, "seats": seats, "firm": firm}
        sides = {
            "serving_default": (row, {**row, "fare": fare * scale}),
            "matrix": ({"m": matrix}, {"y": -matrix}),
            "sparse": ({"tags": tags}, {"y": v1.sparse.to_dense(tags, "")}),
            "eval": ({"records": records, **parsed}, {"a": -parsed["a"], "b": -parsed["b"].values}),
            "constant": ({"c": (c := v1.constant(1))}, {"y": -c}),
            "loop": ({"timeout": limit}, {"y": v1.while_loop(lambda i: i < limit, lambda i: i + 1, [limit * 0])}),
        }
        signatures = {name: signature_def(official, *pair) for name, pair in sides.items()}
        return export_v1(official, session, tmp_path_factory.mktemp("calling") / "model", signatures)


@pytest.fixture(scope="module")
def model(path):
    return tf.load(path)


ROWS = {"fare": [1.5, 2], "seats": [3, 4], "firm": ["a", "é"]}
ANSWER = {"fare": [[3], [4]], "seats": [3, 4], "firm": [[b"a"], ["é".encode()]]}


def lists(results):
    return {key: value.tolist() for key, value in results.items()}


def test_dicts_and_frames(model):
    frame = pd.DataFrame({**ROWS, "extra": [None, None]}, index=[7, 5])
    arrays = {key: np.array(value) for key, value in ROWS.items()}
    kinds = [frame.astype(object), frame.astype("category"), frame.convert_dtypes(), frame.astype({"seats": float})]
    for given in (ROWS, arrays, {**ROWS, "fare": [[1.5], [2]]}, {**ROWS, "firm": frame["firm"]}, frame, *kinds):
        assert lists(model(given)) == ANSWER
    assert model(frame[:0])["firm"].shape == (0, 1)
    assert lists(model.signatures["matrix"](frame[["fare", "seats"]])) == {"y": [[-1.5, -3], [-2, -4]]}
    assert lists(model.signatures["matrix"](pd.DataFrame({"m": [np.ones(2)]}))) == {"y": [[-1, -1]]}


def test_missing_values(model):
    frame = pd.DataFrame(ROWS, index=[7, 5])
    for dtype in (float, "Float64", object, "category"):
        fare = model(frame.assign(fare=pd.Series([None, 1.0], frame.index, dtype)))["fare"]
        np.testing.assert_array_equal(fare, [[np.nan], [2]])
    for key in ("seats", "firm"):
        with pytest.raises(ValueError, match=f"'{key}' has no value in row 5"):
            model(frame.assign(**{key: [ROWS[key][0], None]}))
    tags = pd.DataFrame({"tags": ["a", None, ["b", "c"]]})
    assert lists(model.signatures["sparse"](tags)) == {"y": [[b"a", b""], [b"", b""], [b"b", b"c"]]}


def test_tables_that_do_not_fit(model):
    frame = pd.DataFrame(ROWS)
    for given, message in [
        (frame.assign(seats=[1.5, 2]), "'seats'.*without loss"),
        (frame.assign(seats=[2**40, 2]), "'seats'.*without loss"),
        (frame.assign(firm=[1, 2]), "'firm'"),
        (frame.assign(fare=["1", "2"]), "'fare'"),
        (frame.assign(fare=pd.to_datetime(["2020-01-01"] * 2)), "'fare'"),
        (frame.drop(columns="seats"), "missing the input 'seats'"),
        (pd.concat([frame, frame], axis=1), "several columns named 'fare'"),
        ({**ROWS, "seat": [1, 2]}, "no input 'seat'"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model(given)


def test_a_computed_input_is_not_demanded(model, path):
    evaluate, records = model.signatures["eval"], [tf.encode_example({"a": 1.0, "b": 2})]
    assert lists(evaluate(records=records)) == {"a": [-1], "b": [-2]}
    assert lists(evaluate(records=records, a=[5])) == {"a": [-5], "b": [-2]}
    with pytest.raises(TypeError, match="missing the input 'b', 'records'"):
        evaluate(a=[5])
    with pytest.raises(TypeError, match="missing the input 'c'"):
        model.signatures["constant"]()
    ports = Outline(read_model(path).choose(None)).signature("eval").inputs
    assert [key for key, port in ports.items() if not port.optional] == ["records"]


def test_a_time_out_does_not_clash_with_an_input(model):
    loop = model.signatures["loop"]
    assert loop(timeout=3) == loop.call({"timeout": 3}, timeout=60) == {"y": 3}
    with pytest.raises(tf.errors.DeadlineExceededError):
        loop.call({"timeout": 2**60}, timeout=0.05)
    assert lists(model.call(ROWS, timeout=60)) == ANSWER


def test_a_pickle_loads_in_another_process_and_folder(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    model = tf.load("model", optimize=False, config=tf.ConfigProto(allow_soft_placement=True))
    code = "import pickle, sys; m, s = pickle.load(sys.stdin.buffer); print(m.optimizer, s([[1, 2]])['y'])"
    data = pickle.dumps((model, model.signatures["matrix"]))
    assert len(data) < 2000
    done = subprocess.run([sys.executable, "-c", f"import os; os.chdir('/'); {code}"], input=data, capture_output=True)
    assert done.stdout == b"None [[-1. -2.]]\n", done.stderr
    assert lists(pickle.loads(pickle.dumps(tf.load("model", freeze=True)))(ROWS)) == ANSWER


def test_a_changed_model_does_not_pickle(path):
    model = tf.load(path)
    model.variables["scale"].load(3, model.session)
    for item in (model, model.default_signature):
        with pytest.raises(pickle.PicklingError, match="'scale' has changed"):
            pickle.dumps(item)
    model.variables["scale"].load(2, model.session)
    assert lists(pickle.loads(pickle.dumps(model))(ROWS)) == ANSWER


def test_replaced_files_are_noticed(path, tmp_path):
    model = tf.load(shutil.copytree(path, tmp_path / "1").parent)
    data = pickle.dumps(model)
    trained = tf.load(path)
    trained.variables["scale"].load(3, trained.session)
    trained.save(tmp_path / "2")
    assert lists(pickle.loads(data)(ROWS)) == ANSWER
    trained.save(tmp_path / "1")
    with pytest.raises(pickle.PicklingError, match="replaced"):
        pickle.dumps(model)
    with pytest.raises(pickle.UnpicklingError, match="replaced"):
        pickle.loads(data)


def test_a_saver_is_not_guessed_as_the_model(official, tmp_path):
    v1 = official.compat.v1
    with v1_session(official) as session:
        v1.add(v1.constant(1), 2, name="y")
        v1.train.Saver([v1.Variable(1.0)], sharded=True)
        model = tf.load(write_graph(session.graph, tmp_path / "graph.pb"))
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert [key for key in each.default_signature.outputs if not key.startswith("Variable/")] == ["y"]
