"""Python callbacks and the life of the process: thread pools, signals, forks and the exit."""

import textwrap

import pytest
from helpers.support import run_python, tensorflow_folder

PRELUDE = """
import atexit, itertools, os, signal, threading, time
import numpy as np
import tf_cffi as tf
Dataset = tf.data.Dataset
"""


def printed(code, **options):
    process = run_python(PRELUDE + textwrap.dedent(code), **options)
    assert process.stderr == ""
    return process.stdout.split()


def test_nested_runs_with_one_thread_in_each_pool():
    code = """
        from tf_cffi.core.opdefs.definitions import all_op_types
        print(any("Cffi" in name for name in all_op_types()))
        tf.eager(inter_op_threads=1, intra_op_threads=1)
        session = tf.Session(inter_op_threads=1, intra_op_threads=1)
        n = tf.placeholder(tf.int32)
        factorial = tf.numpy_function(lambda k: k * session.run(factorial, {n: k - 1}) if k else 1, [n], tf.int32)
        print(session.run(factorial, {n: 4}))
        timed = tf.numpy_function(lambda: session.run(factorial, {n: 4}, timeout=20), [], tf.int32)
        print(session.run(timed, timeout=20))

        long = tf.function(lambda x: sum([x] * 24))
        looping = tf.function(lambda x: tf.while_loop(lambda y: y < 24, lambda y: (y + x,), [x]))
        piped = lambda x: next(iter(Dataset.from_tensors(x).map(looping).map(lambda y: y, 2)))
        in_session = lambda x: x * session.run(factorial, {n: 4})
        for inner in long, looping, piped, in_session:
            call = lambda x: tf.py_function(lambda x: tf.reshape(inner(x), []), [x], tf.float32)
            branch = lambda x: tf.cond(x > 0, lambda: call(x), lambda: x)
            one = tf.Tensor(1.0)
            results = [session.run(call(tf.constant(1.0))), tf.function(call)(one), tf.function(branch)(one)]
            for function, calls in itertools.product([call, branch], [None, 2]):
                results += Dataset.from_tensors(one).map(function, calls)
            results += Dataset.from_generator(lambda: [inner(one)], tf.float32)
            with tf.GradientTape() as tape:
                tape.watch(one)
                y = tf.function(branch)(one)
            results += [tape.gradient(y, one)] if inner is not piped else []
            print(*{int(np.asarray(result).item()) for result in results})
    """
    assert printed(code) == ["False", *["24"] * 6]


def test_ctrl_c_ends_the_wait_and_loses_nothing():
    code = """
        gate = threading.Event()

        def stuck(x):
            if not gate.is_set():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                gate.wait()
            return x

        session, y = tf.Session(), tf.numpy_function(stuck, [1], tf.int32)
        function = tf.function(lambda: tf.numpy_function(stuck, [1], tf.int32))
        generated = iter(Dataset.from_generator(lambda: map(stuck, [1, 2]), tf.int32).prefetch(1))
        mapped = iter(Dataset.range(1, 3).map(lambda x: tf.numpy_function(stuck, [x], tf.int64)))
        for run in lambda: session.run(y), function, generated.__next__, mapped.__next__:
            gate.clear()
            try:
                run()
            except KeyboardInterrupt:
                gate.set()
                print("interrupted", int(run()))
            time.sleep(0.1)  # for what prefetches
    """
    assert printed(code) == ["interrupted", "1"] * 4


def test_a_fork_before_during_and_after_a_run():
    code = """
        def in_child(action):
            if pid := os.fork():
                return os.waitpid(pid, 0)[1]
            try:
                print(action(), flush=True)
            except RuntimeError as error:
                print("forked" in str(error), flush=True)
            if threading.current_thread() is not threading.main_thread() or action is int:
                os._exit(0)
            raise SystemExit

        import warnings; warnings.simplefilter("ignore")
        y = tf.numpy_function(lambda: 7, [], tf.int32)
        statuses = [in_child(lambda: tf.Session().run(y))]
        session, iterator = tf.Session(), iter(Dataset.from_generator(itertools.count, tf.int32).prefetch(2))
        next(iterator)
        statuses += [in_child(lambda: session.run(y)), in_child(iterator.__next__)]
        statuses.append(session.run(tf.numpy_function(lambda: in_child(int), [], tf.int32)))
        print(*statuses, session.run(y), int(next(iterator)))
    """
    assert printed(code) == ["7", "True", "True", "0", "0", "0", "0", "0", "7", "1"]


@pytest.mark.parametrize("work", ["pass", "while i: pass", "time.sleep(i and 1000)"])
def test_the_interpreter_exits_while_callbacks_run(work):
    code = f"""
        atexit.register(lambda: print(session.run(seven)))  # runs after any handler of the package's

        def generate():
            for i in itertools.count():
                {work}
                yield i

        dataset = Dataset.from_generator(generate, tf.int32).prefetch(10**6)
        session, seven = tf.Session(), tf.numpy_function(lambda: 7, [], tf.int32)
        iterator = iter(dataset)
        print(int(next(iterator)), session.run(dataset.make_one_shot_iterator().get_next()))
        mapped = iter(Dataset.range(10**9).map(lambda x: tf.py_function(abs, [x], tf.int64), 2).prefetch(10**6))
        next(mapped)
        threading.Thread(target=lambda: [session.run(seven) for _ in itertools.count()], daemon=True).start()
    """
    assert printed(code) == ["0", "0", "7"]


def test_beside_the_official_package():
    tensorflow_folder()
    code = """
        ours = tf.numpy_function(lambda: 1, [], tf.int32)
        import tensorflow as official
        with official.Graph().as_default() as graph:
            theirs = official.numpy_function(lambda: np.int32(tf.Session(ours.graph).run(ours) + 1), [], "int32")
        run_theirs = lambda: official.compat.v1.Session(graph=graph).run(theirs)
        print(tf.Session().run(tf.py_function(lambda: int(official.add(1, 2)), [], tf.int32)), run_theirs())
        (imported,) = tf.import_graph_def(graph.as_graph_def().SerializeToString(), return_elements=[theirs.name])
        print(imported.op.get_attr("token"))
    """
    assert run_python(PRELUDE + textwrap.dedent(code)).stdout.split() == ["3", "2", "b''"]
