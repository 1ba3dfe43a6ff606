import numpy as np
from helpers.gradient_check import case, normal

from tf_cffi import ops

SPLITS, ROWS = np.int64([0, 2, 2, 5]), normal(5, 2)
ENDS = {"known": ("shape", "nothing")}


def patches(x):
    return [ops.extract_volume_patches(x, [1, 2, 3, 2, 1], [1, 2, 1, 1, 1], mode) for mode in ("SAME", "VALID")]


def dense(values, default):
    return ops.ragged_tensor_to_tensor(np.int64([4, 2, 2]), values, default, [SPLITS], ["ROW_SPLITS"])


def filled(values, default):
    return ops.ragged_fill_empty_rows(np.int64([0, 0, 2]), values, np.int64(4), default)[1]


CASES = {
    "ExtractVolumePatches": [case(patches, normal(2, 3, 4, 2, 2), **ENDS)],
    "RaggedGather": [case(lambda x: ops.ragged_gather([SPLITS], x, [2, 1, 0, 2], 1)[1], ROWS, **ENDS)],
    "RaggedTensorToTensor": [case(dense, ROWS, normal(2), **ENDS)],
    "RaggedTensorToSparse": [case(lambda x: ops.ragged_tensor_to_sparse([SPLITS], x)[1], ROWS, **ENDS)],
    "RaggedFillEmptyRows": [case(filled, normal(3), 0.5, second=False, **ENDS)],
}
