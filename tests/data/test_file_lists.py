import pytest

import tf_cffi as tf
from tf_cffi.data import Dataset


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "a b").mkdir()
    for name in ("a b/2.txt", "a b/1.txt", "a b/3.csv", "4.txt", "é.txt"):
        (tmp_path / name).write_text(f"{name} one\n{name} two\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def values(dataset):
    return list(dataset.as_numpy_iterator())


@pytest.mark.parametrize("pattern", ["*.txt", "a b/*", ["*/*.csv", "?.txt"], b"*/[12].txt"])
@pytest.mark.parametrize("options", [{"shuffle": False}, {"seed": 3}])
def test_list_files_agrees_with_official(pattern, options, folder, official):
    theirs, ours = (D.list_files(pattern, **options).repeat(2) for D in (official.data.Dataset, Dataset))
    assert values(ours) == values(theirs)


def test_list_files_takes_paths_and_fed_patterns(folder, session):
    assert values(Dataset.list_files(folder / "4.*")) == [bytes(folder / "4.txt")]
    pattern = tf.placeholder(tf.string)
    iterator = Dataset.list_files(pattern).make_initializable_iterator()
    session.run(iterator.initializer, {pattern: "*/*.csv"})
    assert session.run(iterator.get_next()) == b"./a b/3.csv"
    with pytest.raises(tf.errors.InvalidArgumentError, match="No files matched"):
        session.run(iterator.initializer, {pattern: "*.png"})


def test_list_files_looks_at_once_and_only_for_local_files(folder):
    for pattern in ("*.png", f"file://{folder}/*", []):
        with pytest.raises(tf.errors.InvalidArgumentError, match="No files matched"):
            Dataset.list_files(pattern)


@pytest.mark.parametrize("readers", [None, 2])
def test_readers_take_names_that_only_a_run_knows(readers, folder, official):
    def pipelines(data):
        names = data.Dataset.list_files("*/*", shuffle=False)
        return (
            data.TextLineDataset(names, num_parallel_reads=readers),
            names.interleave(data.TextLineDataset, 2, num_parallel_calls=readers),
            names.batch(2).flat_map(lambda some: data.TextLineDataset(some, num_parallel_reads=readers)),
        )

    assert list(map(values, pipelines(tf.data))) == list(map(values, pipelines(official.data)))


def test_a_name_in_a_run_is_never_a_url(folder):
    with pytest.raises(tf.errors.NotFoundError):
        values(tf.data.TextLineDataset(Dataset.from_tensors(f"file://{folder}/4.txt")))
