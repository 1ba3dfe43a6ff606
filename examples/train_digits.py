"""Train a small convolutional net on scikit-learn's 8x8 digits, save it, and test the saved model on unseen images."""

import argparse
import math
import tempfile
from typing import Any

import numpy as np
from sklearn.datasets import load_digits  # type: ignore[import-untyped]
from tqdm import trange

import tf_cffi as tf

BATCH_SIZE = 32
HELD_OUT = 360


def layer_variables(name: str, shape: list[int]) -> tuple[tf.Variable, tf.Variable]:
    spread = math.sqrt(2 / math.prod(shape[:-1]))
    kernel = tf.Variable(tf.truncated_normal(shape, stddev=spread), name=f"{name}/kernel")
    return kernel, tf.Variable(tf.zeros(shape[-1:]), name=f"{name}/bias")


def convolution(x: Any, name: str, channels: int) -> Any:
    kernel, bias = layer_variables(name, [3, 3, x.shape[-1], channels])
    return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, strides=1, padding="SAME"), bias))


def network(images: Any, dropout: Any) -> Any:
    x = tf.expand_dims(images / 16, -1)
    x = convolution(convolution(x, "first", 16), "second", 32)
    x = tf.reshape(tf.nn.max_pool(x, 2, 2, "VALID"), [-1, 4 * 4 * 32])
    kernel, bias = layer_variables("classes", [4 * 4 * 32, 10])
    return tf.nn.dropout(x, rate=dropout) @ kernel + bias


def train(all_images: Any, all_labels: Any, epochs: int, folder: str) -> None:
    batches = len(all_images) // BATCH_SIZE
    graph = tf.Graph()
    with graph.as_default():
        tf.set_random_seed(0)
        images, labels = tf.placeholder(tf.float32, [None, 8, 8], name="images"), tf.placeholder(tf.int64, [None])
        dropout = tf.placeholder_with_default(0.0, [])
        logits = network(images, dropout)
        outputs = {"digit": tf.argmax(logits, -1), "probabilities": tf.nn.softmax(logits)}
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
        global_step = tf.train.get_or_create_global_step()
        rate = tf.train.cosine_decay(0.01, global_step, epochs * batches)
        step = tf.train.AdamOptimizer(rate).minimize(loss, global_step)
        initialize = tf.global_variables_initializer()

    random = np.random.default_rng(1)
    with tf.Session(graph) as session:
        session.run(initialize)
        for _ in (progress := trange(epochs, desc="Training", unit="epoch")):
            losses = [
                session.run([loss, step], {images: all_images[batch], labels: all_labels[batch], dropout: 0.3})[0]
                for batch in np.array_split(random.permutation(len(all_images)), batches)
            ]
            progress.set_postfix(loss=f"{np.mean(losses):.4f}")
        tf.save(folder, session, {"serving_default": ({"images": images}, outputs)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="where to keep the model (default: a temporary folder)")
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()

    digits = load_digits()
    unseen, seen = np.split(np.random.default_rng(0).permutation(len(digits.images)), [HELD_OUT])
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or temporary
        train(digits.images[seen], digits.target[seen], arguments.epochs, folder)
        with tf.load(folder) as model:
            accuracy = np.mean(model(images=digits.images[unseen])["digit"] == digits.target[unseen])
    print(f"Accuracy of the saved model on {HELD_OUT} held-out images: {accuracy:.1%}")


if __name__ == "__main__":
    main()
