"""What each op type does that its OpDef does not say. Nothing here needs the C library.

Each trait is a set of op types: ask `op.type in traits.WAITS`, or `traits.WAITS.isdisjoint(op_types)`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable


class Family:
    """The op types that fit any of some patterns, so that it also covers custom ops and those of later releases."""

    def __init__(self, patterns: str) -> None:
        self.patterns = patterns.split()
        self._known: dict[str, bool] = {}

    def __contains__(self, op_type: object) -> bool:
        name = str(op_type)
        if name not in self._known:
            self._known[name] = re.fullmatch("|".join(self.patterns), name) is not None
        return self._known[name]

    def isdisjoint(self, op_types: Iterable[str]) -> bool:
        return not any(map(self.__contains__, op_types))


def _named(op_types: str) -> frozenset[str]:
    return frozenset(op_types.split())


# Inputs
PLACEHOLDERS = _named("Placeholder PlaceholderV2")  # these must be fed
ANY_PLACEHOLDERS = PLACEHOLDERS | {"PlaceholderWithDefault"}

# Variables and tables
REF_VARIABLES = _named("Variable VariableV2")
VARIABLES = REF_VARIABLES | {"VarHandleOp"}
READS_STATE = Family(
    "ReadVariableOp ResourceGather(Nd)? VariableShape VarIsInitializedOp LookupTable(Find|Size|Export).*"
)
WRITES_STATE = Family(
    ".*Assign.* .*Apply.* (Resource)?Scatter(?!Nd$).* .*CountUpTo LookupTable(Insert|Remove|Import).*"
)
APPLIES_GRADIENT = Family("(Resource)?(Sparse)?Apply.*")
MUTABLE_TABLES = _named(
    """MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensors
    MutableHashTableOfTensorsV2 MutableHashTableV2"""
)
TABLES = frozenset({"HashTableV2", *[name for name in MUTABLE_TABLES if name.endswith("V2")]})  # those with a handle
FILLS_TABLE = Family("InitializeTable.* LookupTableImport.*")
RESTORES = _named("Restore RestoreSlice RestoreV2")
LASTING_HANDLES = _named("HashTableV2 VarHandleOp")  # stateful, but each run gives the same handle
RANDOM = Family("Random.* .*TruncatedNormal Multinomial .*CandidateSampler")
# Stateful ops that neither keep nor change their inputs. The bodies of the calls among them are looked at separately.
LEAVES_INPUTS_ALONE = VARIABLES | _named(
    """Assert Case HashTableV2 If LookupTableFindV2 LookupTableSizeV2 RandomStandardNormal RandomUniform
    ReadVariableOp ResourceGather StatefulPartitionedCall While"""
)
# Stateful ops that leave nothing behind for a later run. The bodies of the calls among them are looked at separately.
KEEPS_NO_STATE = _named(
    """Assert Case CheckNumerics If ReadVariableOp ResourceGather ResourceGatherNd StatefulPartitionedCall
    VariableShape While"""
)
WORKS_IN_PLACE = Family(".*Inplace.*")  # these change an input, although they are not stateful

# With oneDNN, these end the process if their first input has no elements.
ABORTS_IF_EMPTY = _named("MaxPoolGrad MaxPool3DGrad")

# Arithmetic
PRODUCTS = _named("BatchMatMul BatchMatMulV2 Conv2D DepthwiseConv2dNative Einsum MatMul")

# Control flow. After one of TensorFlow 1's switches, an output may have no value, or many.
BRANCHES = _named("Switch RefSwitch")
SWITCHES = BRANCHES | _named("Enter RefEnter _SwitchN")
CLOSES_LOOP = _named("NextIteration RefNextIteration")
V1_CONTROL_FLOW = _named("Switch Merge Enter Exit NextIteration ControlTrigger LoopCond")
FUNCTIONAL_CONTROL_FLOW = _named("While If Case StatelessWhile StatelessIf StatelessCase")
CALLS = _named("PartitionedCall StatefulPartitionedCall")
LOOPS = Family(".*While For (Ref)?NextIteration IteratorGetNext.* ReduceDataset")

# Queues, staging areas and iterators
QUEUES = Family("(FIFO|PaddingFIFO|Priority|RandomShuffle)Queue(V2)?")
USES_QUEUE = Family("Queue(En|De)queue(Many|UpTo)?(V2)?")
USES_STAGING_AREA = Family("Stage Unstage (Ordered)?MapUnstage(NoKey)?")  # those for which its size tells of a wait
TAKES = Family("QueueDequeue.* ReaderRead.* BarrierTake.* .*Unstage(NoKey)? .*TakeGradient IteratorGetNext.*")
PUTS = Family("QueueEnqueue.* QueueClose.* BarrierInsert.* .*Stage")
WAITS = Family(
    "Queue(En|De)queue.* ReaderRead.* BarrierTake.* .*Stage .*Unstage(NoKey)? .*(Stage|Map)Peek .*TakeGradient"
)
RESTARTS_ITERATOR = _named("MakeIterator DeserializeIterator")

# The world outside the session
WRITES_FILES = Family(
    r"""Save(V2|Slices|Dataset(V2)?)? MergeV2Checkpoints WriteFile DumpTensor CalibrationStatisticsSaver ImportEvent
    CreateSummary\w+Writer Write\w*Summary SnapshotDataset(V2)? (Experimental)?(DatasetToTFRecord|SqlDataset)"""
)
MAY_WRITE_FILES = Family(r"PrintV2 Debug\w+ CacheDataset(V2)?")  # an attribute or an input decides
READS_FILES = Family(  # and so they connect if they are given a URL
    r"""ReadFile \w*MatchingFiles\w* \w*Restore\w* InitializeTableFromTextFile\w*
    \w*Snapshot\w+ Reader\w+ RecordInput ImmutableConst LoadAndRemapMatrix GenerateVocabRemapping Skipgram
    FixedUnigramCandidateSampler \w*(Record|Line|CSV|LMDB|Load)Dataset\w*"""
)
CONNECTS = Family(r"(Try)?Rpc\w* DataServiceDataset\w* RegisterDataset\w* DistributedSave Gcs\w+ BigQuery\w+")
ENDS_PROCESS = _named("Abort")
RUNS_SERIALIZED_GRAPH = _named("DatasetFromGraph")
# TensorFlow takes these for pure, so it may compute them to infer a shape or to fold a constant, fetched or not.
FOLDABLE_IO = _named(
    """DebugIdentity DebugNanCount DebugNumericSummary GenerateVocabRemapping ImmutableConst MatchingFiles ReadFile
    RegisterDataset RegisterDatasetV2"""
)
# These three are wider than the above, for a tool that calls ops blindly and has to stay clear of any doubt.
NEAR_FILES = Family(
    """.*(File|Save|Restore|Checkpoint|Snapshot|Reader|Record|CSVDataset|TextLine|LMDB|Sql|CacheDataset|Dump).*
    .*(SummaryWriter|SummaryDb|ImportEvent|Skipgram|Vocab|FixedUnigram|Print|Fdo).* (Load|Write|Debug).*"""
)
NEAR_CONNECTIONS = Family(
    ".*(Rpc|Remote|DataService|RegisterDataset|Heartbeat|Collective|Nccl|TPU|DTensor|Infeed|Outfeed|Host).*"
)
MAY_BLOCK = Family(
    ".*(Send|Recv|(?<!Queue)(De|En)queue|Unstage|Peek|TakeGradient|MutexLock|Sleep).* .*(Stage|TakeMany)"
)
# Our own Python callbacks, which are registered at their first use, and those of the official package.
CALLBACKS = _named("CffiPyFunc CffiPyFuncStateless")
OFFICIAL_CALLBACKS = _named("EagerPyFunc PyFunc PyFuncStateless")
RUNS_FOREIGN_CODE = Family(".*PyFunc.* .*CustomCall.*")
