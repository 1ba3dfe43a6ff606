"""Skip-gram word embeddings with negative sampling, in the style of TensorFlow 1. Only the import was changed."""

import math

import numpy as np

import tf_cffi as tf  # import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

words = ["cat", "dog", "red", "blue", "one", "two", "rain", "snow", "tea", "milk", "oak", "elm"]
vocabulary_size, embedding_size, batch_size, num_sampled = len(words), 8, 32, 4
rng = np.random.RandomState(0)


def generate_batch():
    """Each word occurs beside itself and its partner in the list."""
    centres = rng.randint(vocabulary_size, size=batch_size)
    return centres, (centres // 2 * 2 + rng.randint(2, size=batch_size)).reshape(-1, 1)


graph = tf.Graph()
with graph.as_default():
    with tf.name_scope("inputs"):
        train_inputs = tf.placeholder(tf.int32, shape=[batch_size])
        train_labels = tf.placeholder(tf.int32, shape=[batch_size, 1])
    with tf.device("/cpu:0"):
        embeddings = tf.Variable(tf.random_uniform([vocabulary_size, embedding_size], -1.0, 1.0, seed=1))
        embed = tf.nn.embedding_lookup(embeddings, train_inputs)
        stddev = 1.0 / math.sqrt(embedding_size)
        nce_weights = tf.Variable(tf.truncated_normal([vocabulary_size, embedding_size], stddev=stddev, seed=2))
        nce_biases = tf.Variable(tf.zeros([vocabulary_size]))

    negatives = tf.nn.log_uniform_candidate_sampler(
        tf.cast(train_labels, tf.int64), 1, num_sampled, unique=True, range_max=vocabulary_size, seed=3
    )
    loss = tf.reduce_mean(
        tf.nn.nce_loss(
            weights=nce_weights,
            biases=nce_biases,
            labels=train_labels,
            inputs=embed,
            num_sampled=num_sampled,
            num_classes=vocabulary_size,
            sampled_values=negatives,
        )
    )
    optimizer = tf.train.GradientDescentOptimizer(1.0).minimize(loss)

    normalized = embeddings / tf.sqrt(tf.reduce_sum(tf.square(embeddings), 1, keep_dims=True))
    similarity = tf.matmul(normalized, normalized, transpose_b=True)
    init = tf.global_variables_initializer()

with tf.Session(graph=graph) as session:
    init.run()
    for step in range(301):
        batch_inputs, batch_labels = generate_batch()
        _, loss_value = session.run([optimizer, loss], {train_inputs: batch_inputs, train_labels: batch_labels})
        if step % 100 == 0:
            print(f"step {step} loss {loss_value:.4f}")
    for word, row in zip(words, similarity.eval(), strict=True):
        print("nearest to", word, "is", words[(-row).argsort()[1]])
