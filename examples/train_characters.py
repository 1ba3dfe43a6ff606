"""Train a recurrent net to predict a text's next character, through `tf.while_loop`, and let it go on from a prompt."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

import tf_cffi as tf

TEXT = """\
The keeper of the lighthouse climbs the stairs at dusk. She wipes the salt from the glass, winds the clock that turns
the lamp, and writes the weather in a book with a green cover. When the wind comes from the west, the boats stay in the
harbour and the gulls walk about on the pier. When it comes from the east, the sea lies flat and grey, and she can hear
the bell of the village across the bay. At dawn she puts out the light, boils an egg, and sleeps until noon.
"""
BATCH_SIZE = 32
WINDOW = 32
WIDTH = 64


class Network:
    """An embedding, a gated recurrent unit and a classifier."""

    def __init__(self, alphabet_size: int) -> None:
        def matrix(name: str, rows: int, columns: int) -> tf.Variable:
            return tf.Variable(tf.random_normal([rows, columns], stddev=rows**-0.5), name=name)

        self.embedding = matrix("embedding", alphabet_size, WIDTH)
        self.gates = matrix("gates", 2 * WIDTH, 2 * WIDTH)
        self.candidate = matrix("candidate", 2 * WIDTH, WIDTH)
        self.classifier = matrix("classifier", WIDTH, alphabet_size)

    def read(self, characters: Any, state: Any) -> tuple[Any, Any]:
        """Takes one character of each text. Gives the logits of the next one, and the new state."""
        x = tf.nn.embedding_lookup(self.embedding, characters)
        keep, reset = tf.split(tf.sigmoid(tf.concat([x, state], 1) @ self.gates), 2, axis=1)
        state = keep * state + (1 - keep) * tf.tanh(tf.concat([x, reset * state], 1) @ self.candidate)
        return state @ self.classifier, state

    def loss(self, windows: Any) -> Any:
        """The mean cross-entropy of each character, given those before it. `windows` has a row for each position."""

        def step(position: Any, state: Any, total: Any) -> Any:
            logits, state = self.read(windows[position], state)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=windows[position + 1], logits=logits)
            return position + 1, state, total + tf.reduce_mean(losses)

        start = 0, tf.zeros([BATCH_SIZE, WIDTH]), 0.0
        return tf.while_loop(lambda position, *_: position < WINDOW, step, start)[2] / WINDOW

    def write(self, prompt: Any, length: int) -> Any:
        """The prompt, made `length` characters long by adding the likeliest one again and again."""

        def step(position: Any, state: Any, text: Any) -> Any:
            logits, state = self.read(text[position : position + 1], state)
            extended = tf.concat([text, tf.argmax(logits, 1, output_type=tf.int32)], 0)
            return position + 1, state, tf.cond(position + 1 < tf.shape(text)[0], lambda: text, lambda: extended)

        start, shapes = (0, tf.zeros([1, WIDTH]), prompt), ((), (1, WIDTH), (None,))
        return tf.while_loop(lambda position, *_: position + 1 < length, step, start, shapes)[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a text to learn (default: a short story)")
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    text = arguments.file.read_text(encoding="utf-8") if arguments.file else TEXT
    if len(text) <= WINDOW:
        parser.error(f"the text needs more than {WINDOW} characters")
    alphabet, codes = np.unique(list(text), return_inverse=True)

    graph = tf.Graph()
    with graph.as_default():
        tf.set_random_seed(0)
        network = Network(len(alphabet))
        windows, prompt = tf.placeholder(tf.int32, [WINDOW + 1, BATCH_SIZE]), tf.placeholder(tf.int32, [None])
        loss, written = network.loss(windows), network.write(prompt, 200)
        variables = tf.trainable_variables()
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 1.0)
        train = tf.train.AdamOptimizer(0.01).apply_gradients(zip(gradients, variables, strict=True))
        initialize = tf.global_variables_initializer()

    random = np.random.default_rng(0)

    def batch() -> Any:
        return codes[np.arange(WINDOW + 1)[:, None] + random.integers(len(codes) - WINDOW, size=BATCH_SIZE)]

    with tf.Session(graph) as session:
        session.run(initialize)
        before = session.run(loss, {windows: batch()})
        for _ in (progress := trange(arguments.steps, desc="Training", unit="step")):
            value, _ = session.run([loss, train], {windows: batch()})
            progress.set_postfix(loss=f"{value:.3f}", refresh=False)
        print(f"The loss fell from {before:.2f} to {session.run(loss, {windows: batch()}):.2f}")
        print("".join(alphabet[session.run(written, {prompt: codes[:16]})]))


if __name__ == "__main__":
    main()
