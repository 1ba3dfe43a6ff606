"""`python -m tf_cffi.compat.v1` and `install()`."""

import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def launch(tmp_path):
    def run(source, *arguments, command=("-m", "tf_cffi.compat.v1", "my code/train.py")):
        (tmp_path / "my code").mkdir(exist_ok=True)
        (tmp_path / "my code/sibling.py").write_text("from tensorflow import VERSION")
        (tmp_path / "my code/train.py").write_text(textwrap.dedent(source), "utf-8-sig")
        return subprocess.run([sys.executable, *command, *arguments], cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_program_gets_its_flags_its_siblings_and_its_exit_code(launch):
    source = """
        import sibling, tensorflow as tf
        tf.app.flags.DEFINE_integer(flag_name="steps", default_value=1, docstring="How many")
        tf.flags.DEFINE_string("log_dir", "logs", "absl has one too")
        FLAGS = tf.flags.FLAGS
        print(FLAGS.flag_values_dict()["steps"], FLAGS.log_dir, sibling.VERSION)
        tf.logging.info("hidden")
        def main(argv):
            FLAGS.steps += 1
            print(argv, FLAGS.steps, "steps" in FLAGS, "steps" in FLAGS.__flags)
            tf.logging.info("step %d", 1)
            return 3
        tf.app.run()
    """
    done = launch(source, "--steps", "5", "--unknown", "rest")
    assert done.stdout.splitlines() == ["5 logs 1.15.5", "['my code/train.py', '--unknown', 'rest'] 6 True True"]
    assert (done.returncode, done.stderr) == (3, "INFO:tensorflow:step 1\n")
    assert "--steps: How many" in launch(source.replace("print(FLAGS", "#"), "--help").stdout


def test_a_traceback_begins_in_the_program(launch):
    done = launch("def f():\n    1 / 0\nf()")
    assert done.returncode == 1
    assert [line.split()[-1] for line in done.stderr.splitlines() if "train.py" in line] == ["<module>", "f"]
    assert done.stderr.count("File ") == 2


def test_children_and_exit_handlers_see_the_program_and_the_alias(launch):
    done = launch("""
        import atexit, multiprocessing, pickle, numpy as np
        ONE = np.float(1)
        import tensorflow as tf
        class Point:
            pass
        def work(point):
            return tf.__name__, type(point).__name__
        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.apply(work, [Point()]))
            atexit.register(lambda: print(*work(pickle.loads(pickle.dumps(Point())))))
    """)
    assert done.stdout.splitlines() == ["tf_cffi.compat.v1 Point"] * 4, done.stderr


def test_imports_give_the_one_module_or_say_why_not(launch):
    done = launch("""
        import collections, importlib.util, numpy as np
        import tensorflow as tf, tensorflow.compat.v1 as v1, tensorflow.app.flags
        from tensorflow.contrib.learn.python.learn.datasets.mnist import read_data_sets
        from tensorflow.core.framework import graph_pb2, types_pb2
        from tensorflow.examples.tutorials.mnist import input_data
        from tensorflow.python.ops import math_ops
        from tensorflow.python.platform.gfile import *
        from tensorflow.python.saved_model.tag_constants import SERVING
        assert v1 is tf and math_ops.add is tf.add and Glob is tf.gfile.Glob and graph_pb2.GraphDef is tf.GraphDef
        assert input_data.read_data_sets is read_data_sets and types_pb2.DT_FLOAT == 1
        assert importlib.util.find_spec("tensorflow") and np.int is int and collections.Iterable
        for path in ("estimator", "keras", "contrib.tpu", "contrib.crf", "python.keras", "python.ops.x", "lite", "x"):
            package, _, name = f"tensorflow.{path}".rpartition(".")
            messages = set()
            for code in (f"tf.{path}", f"import tensorflow.{path}.inner", f"from {package} import {name}"):
                try:
                    exec(code)
                except (AttributeError, ImportError) as error:
                    messages.add(str(error))
            print(len(messages), *messages)
    """)
    causes = [
        "Estimators",
        "tf.keras is",
        "TPUs",
        "Most of contrib",
        "tf.keras is",
        "inner",
        "1.15 had",
        "no attribute",
    ]
    assert not done.stderr
    for line, cause in zip(done.stdout.splitlines(), causes, strict=True):
        assert line.startswith("1 ") and cause in line


def test_install_keeps_its_own_alias_and_refuses_another(launch):
    source = """
        import sys, types, numpy as np, tf_cffi.compat.v1 as tf
        tf.flags, tf.summary.scalar
        assert not hasattr(np, "Inf")
        sys.modules["tensorflow"] = tf
        tf.install(), tf.install()
        from tensorflow.python.framework import ops
        sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        tf.install()
    """
    assert "already imported" in launch(source, command=["my code/train.py"]).stderr.splitlines()[-1]


def test_tensorboard_reads_summaries_with_us_as_its_tensorflow(launch):
    pytest.importorskip("tensorboard")
    done = launch("""
        import tensorflow as tf
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        tf.summary.scalar("loss", tf.placeholder(tf.float32, name="x"))
        with tf.Session() as session:
            writer = tf.summary.FileWriter("logs", session.graph)
            writer.add_summary(session.run(tf.summary.merge_all(), {"x:0": 2}), 7)
        events = EventAccumulator("logs").Reload()
        print([(event.step, event.value) for event in events.Scalars("loss")], events.Graph().node[0].name)
    """)
    assert done.stdout == "[(7, 2.0)] x\n", done.stderr
