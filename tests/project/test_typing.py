"""Editors and type checkers know the public names, and the reference lists them."""

import inspect
import re

import numpy as np
import pytest
from helpers.support import ROOT, run_python

import tf_cffi as tf
from project import typed_program


def test_a_users_program_passes_the_strict_type_checker():
    pytest.importorskip("mypy")
    code = "from mypy.__main__ import console_entry; console_entry()"
    process = run_python(code, "--strict", "--follow-imports=silent", typed_program.__file__, cwd=ROOT, check=False)
    assert process.returncode == 0, process.stdout


def test_that_program_works(tmp_path):
    rows = np.ones((4, 2), np.float32)
    assert typed_program.train(tmp_path, rows) < 4
    assert typed_program.predict(tmp_path, rows) == (4, 1)
    assert typed_program.slope(2.0) == 12


def test_prompts_complete_names_that_are_not_loaded_yet():
    assert {"load", "nn", "Session"} <= set(run_python("import tf_cffi; print(*dir(tf_cffi))").stdout.split())
    assert {"mat_mul", "conv2d"} <= set(dir(tf.ops))


def test_the_reference_has_every_public_name():
    code_spans = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "api.md").read_text()))
    modules = [
        value for name in tf.__all__ if name not in ("ops", "compat") and inspect.ismodule(value := getattr(tf, name))
    ]
    public = {name for module in [tf, *modules] for name in getattr(module, "__all__", ())}
    assert public - set(re.findall(r"\w+", code_spans)) == set()
