"""The package is a stack of layers: imports point down, and a program loads only the layers that it uses."""

import pytest
from helpers.support import ROOT, run_python

from project import layering

# A small package that keeps every rule. The cases below add to it or replace its files.
SOUND = {
    "__init__": "import lazy_loader",
    "__init__.pyi": "from .api import arrays",
    "api/__init__": "",
    "api/arrays": "from .. import __version__\nfrom ..core.graph import graph\nfrom .shared import _helper",
    "api/shared": "import os\ndef _helper(row): os._exit(row._replace(), row.__class__)",
    "core/__init__": "",
    "core/dtypes": "from .native.bindings import lib",
    "core/graph/__init__": "",
    "core/graph/graph": "from . import node\nclass Graph:\n def f(self): self._lock = super()._inherited",
    "core/graph/node": "if TYPE_CHECKING:\n from .graph import Graph\ndef f(graph): graph._lock",
    "core/native/__init__": "",
    "core/native/bindings": "import importlib.util, cffi\nimportlib.util.find_spec('tensorflow')",
    "models/__init__": "",
    "models/saving": "from ..train import saver",
    "train/__init__": "",
    "train/saver": "",
}
BREACHES = [
    (layering.parts_without_a_layer, "extras", ""),
    (layering.parts_without_a_layer, "core/extras/__init__", ""),
    (layering.upward_imports, "core/new", "from ..api import arrays"),
    (layering.upward_imports, "core/new", "import tf_cffi.api.arrays"),
    (layering.upward_imports, "core/new", "def f():\n from .graph.graph import Graph"),
    (layering.upward_imports, "core/native/new", "if TYPE_CHECKING:\n from ..dtypes import DType"),
    (layering.upward_imports, "api/new", "from .. import load"),
    (layering.upward_imports, "api/__init__.pyi", "from ..models import saving"),
    (layering.circles_within_a_layer, "train/new", "from ..models import saving"),
    (layering.circles_among_modules, "core/graph/node", "from .graph import Graph"),
    (layering.circles_among_modules, "core/graph/node", "def f():\n from . import graph"),
    (layering.circles_among_modules, "train/__init__", "from ..models import saving"),
    (layering.imports_by_string, "core/new", "import importlib\nimportlib.import_module('tf_cffi.api')"),
    (layering.imports_by_string, "core/new", "from importlib import import_module as load"),
    (layering.imports_by_string, "api/__init__", "import lazy_loader"),
    (layering.imports_by_string, "core/new", "__import__('tf_cffi.api')"),
    (layering.foreign_private_names, "models/new", "from ..api.shared import _helper"),
    (layering.foreign_private_names, "models/new", "from ..api import shared\n_helper = shared._helper"),
    (layering.foreign_private_names, "core/new", "def f(graph): graph._lock"),
    (layering.foreign_private_names, "api/new", "def f(self): self.graph._lock = None"),
    (layering.foreign_private_names, "api/new", "def f(graph): getattr(graph, '_lock')"),
    (layering.c_outside_the_core, "api/new", "import ctypes"),
    (layering.c_outside_the_core, "api/new", "from ..core.dtypes import lib"),
    (layering.c_outside_the_core, "api/new", "from ..core.native import bindings\nbindings.lib.TF_Version()"),
    (layering.imports_of_the_official_package, "api/new", "def f():\n from tensorflow import nn"),
    (layering.imports_of_the_official_package, "models/new", "from .keras import export"),
    (layering.class_changes, "api/new", "def f(self): self.__class__ = int"),
    (layering.class_changes, "api/new", "def f(self): object.__setattr__(self, '__class__', int)"),
]


def name_of(check):
    return getattr(check, "__name__", None)


def small_package(files):
    return layering.parse(
        {f"tf_cffi/{name}" + ("" if "." in name else ".py"): source for name, source in files.items()}
    )


@pytest.fixture(scope="module")
def package():
    paths = [path for path in (ROOT / "tf_cffi").rglob("*") if path.suffix in (".py", ".pyi")]
    return layering.parse({path.relative_to(ROOT): path.read_text() for path in paths})


@pytest.mark.parametrize("check", layering.CHECKS, ids=name_of)
def test_the_package_has_no(package, check):
    faults = list(check(package))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("check", layering.CHECKS, ids=name_of)
def test_a_check_passes_a_sound_package_and_finds_each_breach(check):
    assert not list(check(small_package(SOUND)))
    breaches = [{name: source} for finder, name, source in BREACHES if finder is check]
    assert breaches
    for breach in breaches:
        assert list(check(small_package(SOUND | breach))), breach


def parts_named(dotted_names):
    return {name.split(".")[1] for name in dotted_names if name.startswith("tf_cffi.")}


def modules_after(code):
    return set(run_python(f"import sys, tf_cffi as tf\n{code}\nprint(*sys.modules)").stdout.split())


def test_importing_the_package_loads_nothing_else():
    modules = modules_after("")
    assert parts_named(modules) == {"namespaces"}
    assert modules & {"_tf_cffi", "numpy", "google.protobuf", "tensorflow"} == set()


def test_core_runs_without_the_layers_above():
    modules = modules_after("tf.Session().run(tf.OpBuilder(tf.get_default_graph(), 'NoOp').build()), tf.Tensor(1)")
    assert parts_named(modules) == {"errors", "core", "namespaces"}
    assert "ml_dtypes" not in modules


def test_variables_and_load_do_not_need_the_op_module():
    assert parts_named(modules_after("tf.Variable(1.0), tf.load")) & {"ops", "api", "nn"} == set()


def test_no_public_name_imports_the_official_package():
    modules = modules_after("[getattr(tf, name) for name in tf.__all__]")
    assert "tf_cffi.ops" in modules
    assert "tensorflow" not in modules
