"""Chooses between running a step on the calling thread and in TensorFlow's pool.

The calling thread saves the hand-over between threads, which is most of a small step's time. The pool runs independent
ops in parallel. Which is faster for a larger step depends on the graph, the sizes and the machine, so it is measured.
"""

from __future__ import annotations

import math

# A step this short cannot gain from the pool. On the calling thread it is not even reported.
QUICK_NS = 150_000
# A step this long cannot gain from the calling thread, and may lose: malloc returns the main thread's large blocks to
# the system more readily, so each step has to fault them in again. A loop is exempt, as it may be
# long only for its many small ops, each of which the pool hands over.
_LONG_NS = 100_000_000
_TRIALS = 9
RUNS_TO_CHOOSE = 2 * _TRIALS + 1
_TURN = 3  # runs in a row, as the pool's first one after a pause has to wake its threads
_CLEAR_GAIN = 0.95  # within the noise, the pool is the safer choice
_CLEAR_LOSS = 1.5


class ThreadChoice:
    """The choice for one prepared run with feeds of about one size."""

    def __init__(self, has_loop: bool = False) -> None:
        self.on_caller = False
        self._long_ns = math.inf if has_loop else _LONG_NS
        self._times: tuple[list[int], list[int]] = [], []  # in the pool, on the caller
        self._rest = 1  # runs until the next trial; the very first one includes the graph's optimization
        self._next_rest = 200

    def observe(self, on_caller: bool, elapsed_ns: int) -> None:
        if elapsed_ns < QUICK_NS:
            self.on_caller = True
        elif self._rest > 0:
            self._rest -= 1
        else:
            self._times[on_caller].append(elapsed_ns)
            self._continue_trial(*map(sorted, self._times))

    def _continue_trial(self, pool: list[int], caller: list[int]) -> None:
        if pool and (pool[0] > self._long_ns or (caller and caller[0] > _CLEAR_LOSS * pool[0] > 10 * QUICK_NS)):
            self.on_caller = False
        elif min(len(pool), len(caller)) >= _TRIALS:
            self.on_caller = caller[0] < pool[0] and caller[len(caller) // 2] < _CLEAR_GAIN * pool[len(pool) // 2]
        else:
            self.on_caller = len(caller) // _TURN < len(pool) // _TURN
            return
        self._times = [], []
        self._rest, self._next_rest = self._next_rest, self._next_rest * 2
