"""Build a graph with a variable, then run it in a session."""

import tf_cffi as tf


def main() -> None:
    graph = tf.Graph()
    with graph.as_default():
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        weights = tf.Variable([[1.0], [2.0]], name="weights")
        y = x @ weights + 0.5
        double_weights = weights.assign(weights * 2)
        initialize = tf.global_variables_initializer()

    batch = [[1, 2], [3, 4]]
    with tf.Session(graph) as session:
        session.run(initialize)
        print("x @ weights + 0.5 =", session.run(y, {x: batch}).tolist())
        session.run(double_weights)
        print("with the weights doubled:", session.run(y, {x: batch}).tolist())


if __name__ == "__main__":
    main()
