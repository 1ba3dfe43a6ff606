import numpy as np
from helpers.gradient_check import case, normal

from tf_cffi import ops

ENDS = {"known": ("shape", "nothing")}


def arrays(*shapes):
    return [normal(*shape, dtype=np.float32, seed=seed) * 0.6 for seed, shape in enumerate(shapes)]


STATE_AND_WEIGHTS = (2, 3), (2, 3), (5, 12), (3,), (3,), (3,), (12,)
SETTINGS = [{"use_peephole": True, "cell_clip": 0.4}, {"use_peephole": False, "cell_clip": 0.0}]


def sequence(lstm, steps, settings):
    def states(*inputs):
        results = lstm(np.int64(steps), *inputs, **settings)
        return results.cs, results.h

    return case(states, *arrays((4, 2, 2), *STATE_AND_WEIGHTS), second=False, **ENDS)


def cell(settings):
    return case(lambda *inputs: ops.lstm_block_cell(*inputs, **settings), *arrays((2, 2), *STATE_AND_WEIGHTS), **ENDS)


CASES = {
    "BlockLSTM": [sequence(ops.block_lstm, 4, SETTINGS[0]), sequence(ops.block_lstm, 2, SETTINGS[1])],
    "BlockLSTMV2": [sequence(ops.block_lstmv2, 3, SETTINGS[0]), sequence(ops.block_lstmv2, 4, SETTINGS[1])],
    "LSTMBlockCell": [cell(settings) for settings in SETTINGS],
    "GRUBlockCell": [case(ops.gru_block_cell, *arrays((2, 2), (2, 3), (5, 6), (5, 3), (6,), (3,)), **ENDS)],
}
