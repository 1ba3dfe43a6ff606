"""Train a model, save it, load it again and predict."""

import tempfile

import numpy as np

import tf_cffi as tf


def main() -> None:
    inputs = np.random.default_rng(0).normal(size=(256, 2))
    targets = inputs @ [[2], [4]] + 0.5

    graph = tf.Graph()
    with graph.as_default():
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        weights = tf.Variable(tf.zeros([2, 1]), name="weights")
        bias = tf.Variable(0.0, name="bias")
        y = x @ weights + bias
        wanted = tf.placeholder(tf.float32, [None, 1])
        loss = tf.reduce_mean(tf.square(y - wanted))
        train = tf.train.AdamOptimizer(0.1).minimize(loss)
        initialize = tf.global_variables_initializer()

    with tempfile.TemporaryDirectory() as folder:
        with tf.Session(graph) as session:
            session.run(initialize)
            for step in range(401):
                value, _ = session.run([loss, train], {x: inputs, wanted: targets})
                if step % 100 == 0:
                    print(f"step {step:3}: loss {value:.6f}")
            tf.save(folder, session, {"serving_default": ({"x": x}, {"y": y})})

        with tf.load(folder) as model:
            print("2a + 4b + 0.5 at (1, 2) and (3, 4) is", model(x=[[1, 2], [3, 4]])["y"].round(2).tolist())


if __name__ == "__main__":
    main()
