"""What to use in place of a name that only the official package has."""

from __future__ import annotations

from .official_names import SUBSTITUTES
from .v1_advice import explain_v1

_V1 = "tf.compat.v1."
_DATASET = "tf.data.Dataset"
_EXPORT = "export that part as a SavedModel with the official package, and open it with `tf.load`"
_BY_ADVICE = {
    "Open a Keras model's file with `tf.load`, and train it with `tf.train`": "keras optimizers",
    "Keep `tf.Variable`s in a plain class, and store them with `tf.train.Saver` or `tf.save`": "Module",
    "Use `tf.load` and `tf.save`": "saved_model",
    "Use `tf.train.Saver`, which also takes eager variables": "train.Checkpoint train.CheckpointManager",
    "Use `tf.ops`, where `MatMul` is `mat_mul`": "raw_ops",
    "Use `tf.list_devices` and the options of `tf.Session`": "config",
    "Use the dtypes at the top level, such as `tf.float32`": "dtypes",
    "Use `tf.cond` and `tf.while_loop` in place of Python's `if` and `while`": "autograph",
    "Use `tf.map_fn`": "vectorized_map",
    "Use `tf.RaggedTensor`, or pad the rows to a dense tensor": "ragged",
    "Use `session.profile`, or the command `tf-cffi profile`": "profiler",
    "Use `tf.ops`, which has the fake quantization ops and their gradients": "quantization",
    "Use Python's `os`, `glob` and `open`: all files are local": "io.gfile",
    "Use `tf.sqrt` and its like on the `values` of the sparse tensor, with `with_values`": "sparse.map_values",
    "Pass `step` to the writer's `as_default`, and use Python's `if` to skip summaries": (
        "summary.experimental summary.record_if summary.should_record_summaries"
    ),
    "Use `tf.distribute.Server` and `tf.distribute.replica_device_setter`": (
        "distribute.Strategy distribute.MirroredStrategy distribute.MultiWorkerMirroredStrategy tpu"
    ),
}
_DATASET_ADVICE = {
    "Use `Dataset.range` with a large `stop`": "counter",
    "Use `next(iter(dataset))`, or `make_one_shot_iterator().get_next()` in a graph": "get_single_element",
    "Use `unbatch` and then `batch`": "rebatch",
    "Use `padded_batch`": "ragged_batch",
    "Use `map` with `tf.sparse.from_dense`, and then `batch`": "sparse_batch",
    "Use `cache` with a file name, or `tf.io.TFRecordWriter` and `TFRecordDataset`": "save load snapshot",
    "Use `Dataset.from_tensor_slices`, which takes a `SparseTensor`": "from_sparse_tensor_slices",
    "Use `map`": "map_with_legacy_function",
    "Use `filter`": "filter_with_legacy_function",
    "Keep the `Options` that you pass to `with_options`, where they have no effect": "options",
}
_ADVICE = {f"tf.{name}": advice for advice, names in _BY_ADVICE.items() for name in names.split()}
_ADVICE |= {f"{_DATASET}.{name}": advice for advice, names in _DATASET_ADVICE.items() for name in names.split()}


def explain(namespace: str, name: str) -> str:
    """The message for a failed look-up of `name` in a namespace."""
    dotted = f"{namespace}.{name}"
    if dotted.startswith(_V1):
        return explain_v1(dotted.removeprefix(_V1))
    substitute = SUBSTITUTES.get(dotted)
    if substitute is None:
        return f"{namespace} has no attribute {name!r}"
    if dotted in _ADVICE:
        advice = _ADVICE[dotted]
    elif namespace == _DATASET:
        advice = "Build it from the other methods, or compute the elements in Python for `Dataset.from_generator`"
    elif substitute.startswith("tf.ops."):
        advice = f"The op behind it is `{substitute}`, whose arguments and defaults may differ. Use that, or {_EXPORT}"
    elif substitute.startswith(_V1):
        advice = f"TensorFlow 1's version of it is `tf_cffi.{substitute.removeprefix('tf.')}`"
    elif substitute:
        advice = f"Use `{substitute}`"
    else:
        advice = f"Build it from the ops in `tf.ops`, or {_EXPORT}"
    return f"The official TensorFlow package has {dotted}, but tf_cffi does not. {advice}"
