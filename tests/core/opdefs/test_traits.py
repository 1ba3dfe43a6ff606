"""The table of op traits, against the library's registry."""

import re
import subprocess
import sys

import pytest

from tf_cffi.core.opdefs import traits
from tf_cffi.core.opdefs.definitions import all_op_types, op_def

TRAITS = {name: trait for name, trait in vars(traits).items() if name.isupper()}
FROM_PLUGINS = {r"Gcs\w+", r"BigQuery\w+", *traits.CALLBACKS}
OUTSIDE = "WRITES_FILES MAY_WRITE_FILES READS_FILES CONNECTS"
# What a name suggests, the traits of which it then needs one, and the ops that were looked at and need none.
SUSPICIONS = [
    (
        "File|Save|Restore|Checkpoint|Snapshot|Dump|^Write|^Load|Sql|Rpc|Service",
        OUTSIDE,
        # A reader touches no file until a Reader op uses it.
        "FileSystemSetConfiguration DeleteRpcFutureResource WholeFileReader(V2)? Load(All)?TPU.*",
    ),
    ("(En|De)queue|[sS]tage|Peek|Take", "WAITS", r".*(TPU|Infeed|Outfeed).* Stage(Size|Clear) TakeManySparse\w+"),
    ("Dequeue|Unstage|GetNext", "TAKES", ".*(TPU|Infeed|Outfeed).* MultiDeviceIteratorGetNextFromShard"),
    ("Assign|Apply|Scatter|Insert|Remove", "WRITES_STATE", "TensorArrayScatterV3 CollectiveReduceScatterV2"),
    ("While", "LOOPS", ""),
    ("^Initialize.*Table|TableImport", "FILLS_TABLE", ""),
]


@pytest.mark.parametrize("name", TRAITS)
def test_no_entry_is_stale(name):
    registered = list(all_op_types())
    entries = set(getattr(TRAITS[name], "patterns", TRAITS[name])) - FROM_PLUGINS
    assert [entry for entry in entries if not any(map(re.compile(entry).fullmatch, registered))] == []


@pytest.mark.parametrize(("suspicious", "needed", "cleared"), SUSPICIONS, ids=[row[1] for row in SUSPICIONS])
def test_no_stateful_op_with_a_suspicious_name_is_left_out(suspicious, needed, cleared):
    suspects = [name for name in all_op_types() if re.search(suspicious, name) and op_def(name).is_stateful]
    known = [traits.Family(cleared), *[TRAITS[name] for name in needed.split()]]
    assert suspects
    assert [name for name in suspects if not any(name in trait for trait in known)] == []


def test_a_family_covers_custom_ops_and_whole_names_only():
    assert "Addons>ResourceApplyNovel" in traits.WRITES_STATE
    assert traits.WRITES_STATE.isdisjoint(["ScatterNd", "TensorScatterUpdate"])


def test_the_table_needs_no_c_library():
    program = "import sys, tf_cffi.core.opdefs.traits; sys.exit('_tf_cffi' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
