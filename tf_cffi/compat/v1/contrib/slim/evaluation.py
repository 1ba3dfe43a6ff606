"""Evaluating checkpoints."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .....core.session.session import Session
from .....train import get_global_step
from ... import summary, train

_Feeds: TypeAlias = Mapping[Any, object] | None
_ALL = 0  # since None means "no summaries"


def evaluate_once(
    master: str,
    checkpoint_path: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: _Feeds = None,
    eval_op: Any = None,
    eval_op_feed_dict: _Feeds = None,
    final_op: Any = None,
    final_op_feed_dict: _Feeds = None,
    summary_op: Any = _ALL,
    summary_op_feed_dict: _Feeds = None,
    variables_to_restore: Any = None,
    session_config: Any = None,
    hooks: Sequence[Any] | None = None,
) -> Any:
    """Restores the checkpoint, runs `eval_op` that many times, writes the summaries and gives `final_op`'s value."""
    options = {key: value for key, value in locals().items() if key not in ("checkpoint_path", "logdir")}
    return evaluation_loop(checkpoint_dir=iter([checkpoint_path]), logdir=logdir, **options)


def evaluation_loop(
    master: str,
    checkpoint_dir: str | Iterator[str],
    logdir: str,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: _Feeds = None,
    init_fn: Callable[[Session], object] | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: _Feeds = None,
    final_op: Any = None,
    final_op_feed_dict: _Feeds = None,
    summary_op: Any = _ALL,
    summary_op_feed_dict: _Feeds = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: Any = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Sequence[Any] | None = None,
) -> Any:
    """`evaluate_once` for each new checkpoint in the folder."""
    paths = checkpoint_dir
    if not isinstance(paths, Iterator):
        paths = train.checkpoints_iterator(paths, eval_interval_secs, timeout, timeout_fn)
    summaries, step = summary.merge_all() if isinstance(summary_op, int) else summary_op, get_global_step()
    scaffold = train.Scaffold(
        init_op=initial_op,
        init_feed_dict=initial_op_feed_dict,
        init_fn=init_fn and (lambda _, session: init_fn(session)),
        saver=None if variables_to_restore is None else train.Saver(variables_to_restore),
    )
    final = train.FinalOpsHook([] if final_op is None else final_op, final_op_feed_dict)
    report = train.FinalOpsHook([each for each in (summaries, step) if each is not None], summary_op_feed_dict)
    for path in itertools.islice(paths, max_number_of_evaluations):
        creator = train.ChiefSessionCreator(scaffold, master, session_config, checkpoint_filename_with_path=path)
        with train.MonitoredSession(creator, [*(hooks or ()), final, report]) as session:
            for _ in range(0 if eval_op is None else math.ceil(num_evals)):
                if not session.should_stop():
                    session.run(eval_op, eval_op_feed_dict)
        if summaries is not None:
            with summary.FileWriter(logdir) as writer:
                writer.add_summary(*report.final_ops_values)
    return None if final_op is None else final.final_ops_values
