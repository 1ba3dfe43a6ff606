"""The programs in examples/ run as a user would run them, and do what they say."""

import re

import numpy as np
from helpers.support import ROOT, event_values, run_python

import tf_cffi as tf


def run_example(name, *arguments):
    code = """
        import runpy, sys
        sys.argv.pop(0)
        runpy.run_path(sys.argv[0], run_name="__main__")
        assert "tensorflow" not in sys.modules
    """
    return run_python(code, ROOT / "examples" / name, *arguments)


def test_quick_start_trains_saves_loads_and_predicts():
    assert "[[10.5], [22.5]]" in run_example("quickstart.py").stdout


def test_digits_are_learned_and_the_model_is_kept(tmp_path):
    process = run_example("train_digits.py", tmp_path / "model", "--epochs", 8)
    assert float(re.search(r"held-out images: ([\d.]+)%", process.stdout)[1]) >= 97
    assert "8/8" in process.stderr
    with tf.load(tmp_path / "model") as model:
        assert model(images=np.zeros((3, 8, 8)))["probabilities"].shape == (3, 10)


def test_characters_are_learned_through_a_loop():
    output = run_example("train_characters.py", "--steps", 140).stdout
    before, after = map(float, re.search(r"from ([\d.]+) to ([\d.]+)", output).groups())
    assert after < before / 5
    assert "The keeper of the light" in output


def test_keras_model_is_exported_and_served(official, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import export_keras

    keras_model, points = export_keras.export(tmp_path / "model"), np.float32([[0, 0], [2, 2], [-1, 0.5]])
    with tf.load(tmp_path / "model") as model:
        np.testing.assert_allclose(model(points=points)["output_0"], keras_model(points), rtol=1e-5, atol=1e-6)
        trainable = [variable for variable in model.variables.values() if variable.trainable]
        # Sets, because some releases of Keras export each weight twice.
        assert {v.shape for v in trainable} == {tuple(v.shape) for v in keras_model.trainable_weights}
    output = run_example("serve_threads.py", tmp_path / "model").stdout
    assert "200 requests from 4 threads" in output
    assert "200 match" in output


def test_a_model_is_fine_tuned_on_jpeg_files_with_its_loss_in_tensorboard(tmp_path):
    assert "128 of 128" in run_example("fine_tune_images.py", tmp_path).stdout
    steps, losses = zip(*event_values(tmp_path / "logs")["loss"][1], strict=True)
    assert steps == tuple(range(1, 33)) and losses[-1] < losses[0] / 5
    with tf.load(tmp_path / "base") as base, tf.load(tmp_path / "classifier") as tuned:
        before, after = (model.run(model.variables["filters"]) for model in (base, tuned))
        assert np.abs(after - before).max() > 0.05
