"""Fine-tune an image model on folders of JPEG files, and save a classifier that takes JPEG files.

Usage: python fine_tune_images.py OUTPUT [--photos FOLDER] [--base MODEL]

FOLDER has a subfolder for each class. MODEL is anything that `tf.load` opens and that maps a batch of RGB images from
0 to 1 to features. Without them, the program makes stand-ins. Watch the loss with `tensorboard --logdir OUTPUT/logs`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import tf_cffi as tf


def draw_photos(folder: Path) -> Path:
    """Noisy pictures of stripes that run across or down."""
    random = np.random.default_rng(0)
    for number in range(128):
        kind, side = ("across", "down")[number % 2], random.integers(64, 96)
        wave = np.sin(np.arange(side) * random.uniform(0.4, 0.8))
        stripes = wave[:, None, None] + random.normal(0, 0.3, (side, side, 3))
        pixels = np.clip(128 + 80 * (stripes if kind == "across" else stripes.swapaxes(0, 1)), 0, 255).astype(np.uint8)
        tf.io.write_file(str(folder / kind / f"{number}.jpg"), tf.io.encode_jpeg(pixels))
    return folder


def make_base(path: Path) -> Path:
    """One convolution with random weights."""
    filters = tf.Variable(tf.random.stateless_normal([5, 5, 3, 16], [1, 2], stddev=0.1), name="filters")

    @tf.function(input_signature=[tf.TensorSpec([None, 48, 48, 3])])
    def features(images: tf.Operand) -> tf.Operand:
        return tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(images - 0.5, filters, 2, "VALID")), [1, 2])

    tf.save(path, features)
    return path


def read_image(tf: Any, jpeg: Any, size: list[int]) -> Any:
    """This and the next function take the package, so that a benchmark can give them the official one."""
    return tf.image.resize(tf.io.decode_jpeg(jpeg, channels=3), size) / 255


def batches(tf: Any, files: list[str], labels: list[int], size: list[int]) -> Any:
    def example(file: Any, label: Any) -> tuple[Any, Any]:
        return tf.image.random_flip_left_right(read_image(tf, tf.io.read_file(file), size)), label

    dataset = tf.data.Dataset.from_tensor_slices((files, labels)).shuffle(len(files), seed=0)
    return dataset.map(example, num_parallel_calls=tf.data.AUTOTUNE).batch(32).prefetch(2)


def fine_tune(base: tf.Model, photos: Path, output: Path, epochs: int, learning_rate: float) -> None:
    files = sorted(file for file in photos.glob("*/*") if file.suffix.lower() in (".jpg", ".jpeg"))
    classes = sorted({file.parent.name for file in files})
    if len(classes) < 2:
        raise SystemExit(f"{photos} needs at least two subfolders with JPEG files")
    signature: Any = base.signatures["serving_default"]
    (images,) = signature.inputs.values()
    size = [side or 224 for side in images.shape[1:3]]

    def features(images: Any) -> Any:
        (found,) = base(images).values()
        return tf.reduce_mean(found, [1, 2]) if len(found.shape) == 4 else found

    width = features(np.zeros((1, *size, 3), np.float32)).shape[-1]
    weights = tf.Variable(tf.zeros([width, len(classes)]), name="weights")
    biases = tf.Variable(tf.zeros(len(classes)), name="biases")
    variables = [weights, biases, *(variable for variable in base.variables.values() if variable.trainable)]
    optimizer, step = tf.train.AdamOptimizer(learning_rate), tf.Variable(0, dtype=tf.int64, trainable=False)

    @tf.function
    def train(images: tf.Operand, labels: tf.Operand) -> tf.Operand:
        with tf.GradientTape() as tape:
            logits = features(images) @ weights + biases
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True), step)
        tf.summary.scalar("loss", loss, step)
        return loss

    dataset = batches(tf, list(map(str, files)), [classes.index(file.parent.name) for file in files], size)
    with tf.summary.create_file_writer(output / "logs").as_default():
        for epoch in range(1, epochs + 1):
            losses = [float(train(*batch)) for batch in dataset]
            print(f"Epoch {epoch}: loss {np.mean(losses):.4f}")
        tf.summary.image("examples", next(iter(dataset))[0], step)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def classify(jpeg: tf.Operand) -> dict[str, tf.Operand]:
        probabilities = tf.nn.softmax(features(read_image(tf, jpeg, size)[None]) @ weights + biases)[0]
        return {"class": tf.gather(classes, tf.argmax(probabilities)), "probabilities": probabilities}

    tf.save(output / "classifier", classify)
    with tf.load(output / "classifier") as saved:
        right = sum(saved(file.read_bytes())["class"] == file.parent.name.encode() for file in files[:200])
    print(f"Saved {output / 'classifier'}, which gets {right} of {len(files[:200])} training photos right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--base", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, help="default: 0.0001, or 0.02 for the stand-in model")
    options = parser.parse_args()
    with tf.eager():
        photos = options.photos or draw_photos(options.output / "photos")
        with tf.load(options.base or make_base(options.output / "base")) as base:
            learning_rate = options.learning_rate or (1e-4 if options.base else 0.02)
            fine_tune(base, photos, options.output, options.epochs, learning_rate)


if __name__ == "__main__":
    main()
