"""The stubs that list each namespace's names are all that the lazy loader needs."""

import ast
import importlib
import inspect
import operator
import shutil

import pytest
from helpers.support import ROOT, run_python

import tf_cffi as tf
from tf_cffi.namespaces import official_names

STUBS = sorted(path.relative_to(ROOT) for path in (ROOT / "tf_cffi").rglob("__init__.pyi"))


@pytest.mark.parametrize("stub", STUBS, ids=str)
def test_every_name_of_a_stub_is_exported_and_kept_after_its_first_use(stub):
    imports = [node for node in ast.parse((ROOT / stub).read_text()).body if isinstance(node, ast.ImportFrom)]
    aliases = [alias for node in imports for alias in node.names]
    # Type checkers need the `as`, and the loader ignores what follows it.
    assert [alias.name for alias in aliases if alias.asname != alias.name] == []
    namespace = importlib.import_module(".".join(stub.parent.parts))
    bases = [base for name, base in vars(namespace).items() if name[0] == "_" and inspect.ismodule(base)]
    inherited = [name for base in bases for name in getattr(base, "__all__", ())]
    assert dir(namespace) == namespace.__all__ == sorted({*inherited, *[alias.name for alias in aliases]})
    assert len({alias.name for alias in aliases}) == len(aliases)
    follows_the_mode = {"Tensor"} if namespace is tf.compat.v1 else set()
    for name in set(namespace.__all__) - follows_the_mode:
        assert getattr(namespace, name) is vars(namespace)[name]


def test_a_wrapped_line_in_the_stub_drops_no_name(tmp_path):
    package = tmp_path / "wrapped"
    package.mkdir()
    shutil.copy(tf.__file__, package)
    shutil.copytree(ROOT / "tf_cffi" / "namespaces", package / "namespaces")
    (package / "__init__.pyi").write_text("from .numbers import (\n    one as one,\n    two as two,\n)\n")
    (package / "numbers.py").write_text("one, two = 1, 2\n")
    code = "import sys; sys.path.insert(0, sys.argv[1]); from wrapped import *; print(one, two)"
    assert run_python(code, tmp_path).stdout.split() == ["1", "2"]


def test_a_program_loads_only_the_part_of_a_namespace_that_it_touches():
    modules = set(run_python("import sys; from tf_cffi import nn; nn.relu; print(*sys.modules)").stdout.split())
    assert "tf_cffi.api.nn.activations" in modules
    assert modules.isdisjoint({"tf_cffi.api.nn.convolutions", "tf_cffi.api.math", "tf_cffi.api.random"})


def test_namespaces_share_their_functions():
    assert tf.nn.softmax is tf.math.softmax
    assert tf.random.normal is tf.random_normal
    assert tf.math.divide_no_nan is tf.div_no_nan


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("keras", "with `tf.load`"),
        ("raw_ops", "`tf.ops`"),
        ("train.Checkpoint", "`tf.train.Saver`"),
        ("math.bessel_j0", None),
        ("matrix_inverse", "Use `tf.linalg.inv`"),
        ("strings.to_hash_bucket_strong", "`tf_cffi.compat.v1.strings.to_hash_bucket_strong`"),
        ("strings.ngrams", "`tf.ops.string_n_grams`, whose arguments and defaults may"),
        ("image.stateless_random_hue", "Build it from the ops"),
    ],
)
def test_a_missing_name_says_whether_the_official_package_has_it_and_what_to_use(name, advice):
    with pytest.raises(AttributeError) as raised:
        operator.attrgetter(name)(tf)
    if advice:
        assert f"package has tf.{name}, but tf_cffi does not" in str(raised.value) and advice in str(raised.value)
    else:
        assert str(raised.value) == "tf.math has no attribute 'bessel_j0'"


def test_every_namespace_explains_what_it_lacks():
    for name in official_names.SUBSTITUTES:
        with pytest.raises(AttributeError, match="official TensorFlow package"):
            operator.attrgetter(name.removeprefix("tf."))(tf)


def test_a_dataset_and_its_class_explain_the_official_members_that_they_lack(official):
    numbers = tf.data.Dataset.range(3)
    members = {*dir(official.data.Dataset), *dir(official.compat.v1.data.Dataset)}
    lacking = {name for name in members - set(dir(numbers)) if not name.startswith("_")}
    assert "rebatch" in lacking
    for owner in tf.data.Dataset, tf.data.TFRecordDataset, tf.compat.v1.data.Dataset, numbers:
        for name in lacking:
            with pytest.raises(AttributeError, match=f"package has tf.data.Dataset.{name}, but tf_cffi does not"):
                getattr(owner, name)
        with pytest.raises(AttributeError, match="Use `unbatch` and then `batch`"):
            owner.rebatch(2)
        with pytest.raises(AttributeError, match=r"^tf\.data\.Dataset has no attribute 'bach'$"):
            owner.bach(2)


def test_advice_that_names_a_substitute_leads_to_one():
    for substitute in filter(None, official_names.SUBSTITUTES.values()):
        assert operator.attrgetter(substitute.removeprefix("tf."))(tf) is not None
    with pytest.raises(AttributeError, match=r"TensorFlow 1\.15 had tf\.train\.warm_start"):
        tf.compat.v1.train.warm_start()
