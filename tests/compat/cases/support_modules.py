"""Summaries, files, hyperparameters, vocabularies, the MNIST reader, graph_util and SavedModels."""

import glob
import gzip
import importlib
import json
import operator
import os
import struct

import numpy as np


def _outcome(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__


def _inner(tf, path):
    if tf.__name__ == "tensorflow":
        return importlib.import_module("tensorflow.python." + path)
    return operator.attrgetter(path)(tf.python)


def summaries(tf):
    x = tf.placeholder(tf.float32, [2], "x")
    with tf.name_scope("s"):
        made = [tf.summary.scalar(name, x[0], family=family) for name, family in [("a b:0", None), ("/x", "f")] * 2]
        made += [tf.summary.histogram("h", x), tf.summary.image("i", tf.ones([3, 2, 2, 1]), 2)]
        made += [tf.summary.text("t", tf.constant("a")), tf.summary.audio("a", tf.zeros([1, 4]), 8000)]
    tf.summary.scalar("other", 1, collections=["others"])
    made += [tf.summary.merge_all(), tf.summary.merge_all("others", name="named")]
    with tf.Session() as session, tf.summary.FileWriter("logs", session.graph) as writer:
        writer.add_summary(session.run(made[-2], {x: [1, 2]}), np.int64(3))
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="by hand", simple_value=2)]))
    events = [event for event in tf.train.summary_iterator(glob.glob("logs/*")[0]) if event.summary.value]
    values = [
        [e.step, v.tag, v.WhichOneof("value"), v.simple_value, v.histo.sum] for e in events for v in e.summary.value
    ]
    return [summary.name for summary in made], values, tf.summary.merge_all("none")


def files(tf):
    g = tf.gfile
    g.MakeDirs("d/e")
    with g.Open("d/.f", "w") as file:
        file.write("é\r\n")
        file.write(b"b")
    calls = [(g.Copy, "d/.f", "c"), (g.Copy, "d/.f", "c"), (g.Rename, "c", "d/.f"), (g.Rename, "c", "d/.f", True)]
    calls += [(g.Remove, "d"), (g.Remove, "no"), (g.ListDirectory, "no"), (g.DeleteRecursively, "no"), (g.MkDir, "d")]
    calls += [(g.Open("no").read,), (g.Open("d").read,), (g.Open("d/.f").write, "a"), (g.Open("x", "w").read,)]
    calls += [(g.Open("d/.f").readlines,), (g.Open("d/.f").read, 2), (g.Open("d/.f", "rb").read,), (g.Open, "f", "rt")]
    results = [_outcome(*call) for call in calls]
    return results, sorted(g.Glob("d/*")), g.Glob("d*"), list(g.Walk("d")), g.Stat("d/.f").length, g.Exists("c")


def records(tf):
    kinds, results = tf.python_io.TFRecordCompressionType, []
    for kind in (kinds.NONE, kinds.ZLIB, kinds.GZIP):
        with tf.python_io.TFRecordWriter("r", tf.python_io.TFRecordOptions(kind)) as writer:
            for size in (0, 5, 300000, 1):
                writer.write(np.random.RandomState(0).bytes(size))
        results.append([len(x) for x in tf.io.tf_record_iterator("r", tf.python_io.TFRecordOptions(kind))])
    return results, [_outcome(lambda name: list(tf.io.tf_record_iterator(name)), name) for name in ("r", "no")]


def hyperparameters(tf):
    def fresh():
        return tf.contrib.training.HParams(n=1, rate=0.5, name="a", on=False, sizes=[1, 2], nothing=None)

    texts = [
        "",
        "n=2,rate=1,name=b c,on=true",
        "sizes=[3, 4,5],on=0",
        "n=1.5",
        "x=1",
        "n=1,n=2",
        "sizes=3",
        "n=[1]",
        "n",
    ]
    results = [_outcome(lambda text: fresh().parse(text).to_json(sort_keys=True), text) for text in texts]
    for change in ({"rate": 2}, {"n": 2.0}, {"on": 1}, {"name": 1}, {"nothing": 3}, {"x": 1}, {"sizes": [4]}):
        results.append(_outcome(lambda change: fresh().override_from_dict(change).to_json(sort_keys=True), change))
    return results, str(fresh()), "n" in fresh(), fresh().get("x", 4), _outcome(fresh().add_hparam, "n", 1)


def vocabulary(tf):
    documents, results = ["the cat's CamelCase NLPModel, the well-fed dog", "a dog, a cat and the end", ""], []
    for min_frequency in (0, 1):
        processor = tf.contrib.learn.preprocessing.VocabularyProcessor(8, min_frequency)
        rows = list(processor.fit_transform(documents))
        processor.save("words")
        processor = type(processor).restore("words")
        results += [rows, len(processor.vocabulary_), list(processor.reverse(processor.transform(["a new dog"])))]
    return results


def mnist(tf):
    random = np.random.RandomState(0)
    for part in ("train", "t10k"):
        with gzip.open(part + "-images-idx3-ubyte.gz", "wb") as file:
            file.write(struct.pack(">4I", 2051, 9, 28, 28) + random.bytes(9 * 784))
        with gzip.open(part + "-labels-idx1-ubyte.gz", "wb") as file:
            file.write(struct.pack(">2I", 2049, 9) + bytes(range(9)))
    results = []
    tf.set_random_seed(3)
    for options in ({}, {"seed": 1, "one_hot": True, "reshape": False, "dtype": tf.uint8}):
        data = tf.contrib.learn.datasets.mnist.read_data_sets(".", validation_size=2, **options)
        for images, labels in [data.train.next_batch(3) for _ in range(5)]:
            results.append([images.shape, str(images.dtype), float(images.mean()), labels, str(labels.dtype)])
        results.append([data.train.epochs_completed, data.validation.num_examples, data.test.images.shape])
    return results


def _model(tf, use_resource=True):
    x = tf.placeholder(tf.float32, [None, 2], "x")
    w, b = tf.Variable([[1.0], [2.0]], name="w"), tf.get_variable("b", initializer=[0.5], use_resource=use_resource)
    y = tf.identity(tf.add(tf.matmul(x, w), b, "sum"), "y")
    tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session, x, y


def freezing(tf):
    session, _, _ = _model(tf)
    convert = tf.graph_util.convert_variables_to_constants
    frozen = convert(session, session.graph_def, ["y"])
    partly = convert(session, session.graph_def, ["y"], variable_names_blacklist=["w"])
    with tf.Graph().as_default(), tf.Session() as other:
        tf.import_graph_def(tf.graph_util.remove_training_nodes(frozen), name="")
        value = other.run("sum:0", {"x:0": [[1, 1]]})
    constants = [sorted(node.name for node in graph.node if node.op == "Const") for graph in (frozen, partly)]
    return value, constants, _outcome(tf.graph_util.extract_sub_graph, frozen, ["no"])


def saved_models(tf):
    session, x, y = _model(tf)
    tf.saved_model.simple_save(session, "model", {"in": x}, {"out": y})
    with tf.Graph().as_default(), tf.Session() as other:
        refusals = [
            _outcome(tf.saved_model.loader.load, other, *args) for args in ((["no"], "model"), (["serve"], "no"))
        ]
        signature = tf.saved_model.loader.load(other, ["serve"], "model").signature_def["serving_default"]
        value = other.run(signature.outputs["out"].name, {signature.inputs["in"].name: [[1, 1]]})
        names = [variable.name for variable in tf.trainable_variables()]
    refusals.append(_outcome(tf.saved_model.builder.SavedModelBuilder, "model"))
    refusals.append(_outcome(tf.saved_model.regression_signature_def, x, y))
    return value, names, refusals, " ".join(str(signature).split()), sorted(os.listdir("model/variables"))


def moving_averages(tf):
    moving_averages = _inner(tf, "training.moving_averages")
    with tf.variable_scope("s"):
        average = tf.get_variable("v", initializer=[0.0, 0.0])
        updates = [moving_averages.assign_moving_average(average, [1.0, 2.0], 0.9, debias) for debias in (0, 1, 1)]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [variable.name for variable in tf.global_variables()], [session.run(update) for update in updates * 2]


def switch_and_merge(tf):
    flow, choice = _inner(tf, "ops.control_flow_ops"), tf.placeholder(tf.int32, [])
    x = tf.constant([1.0, 2.0])
    y = flow.merge([tf.square(flow.switch(x, tf.equal(choice, case))[1]) * case for case in range(3)])[0]
    with tf.Session() as session:
        return [session.run(y, {choice: case}) for case in range(3)], y.shape.as_list()


def structures(tf):
    nest, shallow = tf.contrib.framework.nest, [0, {"b": 0, "a": 0}]
    deep = [[1, 2], {"a": [3], "b": []}]
    parts = nest.flatten_up_to(shallow, deep), nest.map_structure_up_to(shallow, len, deep)
    return parts, nest.is_sequence("a"), [_outcome(nest.flatten_up_to, shallow, other) for other in (1, [1])]


def tools(tf):
    session, x, y = _model(tf, use_resource=False)
    metadata = tf.RunMetadata()
    session.run(y, {x: [[1, 1]]}, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    trace = json.loads(_inner(tf, "client.timeline").Timeline(metadata.step_stats).generate_chrome_trace_format())
    writer = _inner(tf, "pywrap_tensorflow").EventsWriter(b"events")
    writer.WriteEvent(tf.Event(step=4))
    writer.Close()
    steps = [event.step for event in tf.train.summary_iterator(glob.glob("events.out.tfevents.*")[0])]
    paths = tf.train.write_graph(session.graph, ".", "g.pbtxt"), tf.train.Saver().save(session, "./c")
    with tf.Graph().as_default():
        _inner(tf, "tools.freeze_graph").freeze_graph(paths[0], "", False, paths[1], "y", "", "", "f.pb", True, "")
    with tf.Graph().as_default(), tf.Session() as other, open("f.pb", "rb") as file:
        tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
        return other.run("y:0", {"x:0": [[1, 1]]}), steps, any("MatMul" in e["name"] for e in trace["traceEvents"])
