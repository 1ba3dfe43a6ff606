"""Generated files are committed; they must be what their generators give with the pinned TensorFlow."""

import importlib.metadata
import os
import re
import subprocess

import pytest
from helpers.support import ROOT, tensorflow_folder

GENERATORS = sorted(path.stem for path in (ROOT / "tools").glob("generate_*.py"))
REAL_HEADERS = ["c_api.h", "eager/c_api.h"]
PROTOTYPE = re.compile(r"^(?!typedef)\w.*?\b(TFE?_\w+)\(.*\);$", re.MULTILINE)


@pytest.fixture
def pinned_wheel():
    pinned = re.search(r'"tensorflow==(.+?)"', (ROOT / "pyproject.toml").read_text())[1]
    if [wheel.version for wheel in importlib.metadata.distributions(name="tensorflow")][:1] != [pinned]:
        pytest.skip(f"the generated files come from tensorflow {pinned}")


def test_generators_are_found():
    assert {"generate_header", "generate_ops", "generate_schemas"} <= set(GENERATORS)


@pytest.mark.parametrize("name", GENERATORS)
def test_regenerating_changes_nothing(name, monkeypatch, pinned_wheel):
    monkeypatch.syspath_prepend(ROOT / "tools")
    if name == "generate_v1_names" and "TF_CFFI_TEST_TENSORFLOW1" not in os.environ:
        pytest.skip("needs the Python of TensorFlow 1.15, which `make matrix` has")
    generator = importlib.import_module(name)
    committed = generator.TARGET.read_text()
    assert f"{name}.py" in committed.partition("\n")[0]
    # Compared outside the assert, because pytest would take minutes to show the difference.
    is_current = generator.render() == committed
    assert is_current, f"{generator.TARGET} is stale: run tools/{name}.py"


def test_regenerating_the_sibling_headers_changes_nothing(monkeypatch, pinned_wheel):
    monkeypatch.syspath_prepend(ROOT / "tools")
    generator = importlib.import_module("generate_header")
    assert [path.name for path in generator.SOURCES if generator.render(path) != path.read_text()] == []


@pytest.mark.parametrize("header", ["c_api.h", "c_api_eager.h"])
def test_prototypes_agree_with_the_installed_headers(header):
    prototypes = list(PROTOTYPE.finditer((ROOT / "include" / header).read_text()))
    assert len(prototypes) > 50
    lines = [f'#include "tensorflow/c/{name}"' for name in REAL_HEADERS]
    # Taking the address needs an earlier declaration, and C accepts a second one only if it matches.
    lines += [f"void* address_of_{prototype[1]} = {prototype[1]}; {prototype[0]}" for prototype in prototypes]
    command = ["cc", "-fsyntax-only", "-I", tensorflow_folder() / "include", "-x", "c", "-"]
    compiler = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert compiler.returncode == 0, compiler.stderr
