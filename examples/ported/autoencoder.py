"""A denoising autoencoder in the style of TensorFlow 1. Only the import was changed."""

import os
import tempfile

import numpy as np

import tf_cffi as tf  # import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
tf.set_random_seed(7)

rng = np.random.RandomState(0)
bars = rng.rand(256, 2, 6) < 0.2
images = (bars[:, 0, :, None] | bars[:, 1, None, :]).reshape(-1, 36).astype(np.float32)


def dense(inputs, units, name, seed, activation=None):
    with tf.variable_scope(name):
        shape = [inputs.get_shape().as_list()[-1], units]
        weights = tf.get_variable("weights", shape, initializer=tf.glorot_uniform_initializer(seed=seed))
        biases = tf.get_variable("biases", [units], initializer=tf.zeros_initializer)
        outputs = tf.nn.bias_add(tf.matmul(inputs, weights), biases)
        return activation(outputs) if activation else outputs


def autoencoder(inputs, reuse=False):
    with tf.variable_scope("autoencoder", reuse=reuse, regularizer=lambda w: 1e-5 * tf.nn.l2_loss(w)):
        code = dense(inputs, 16, "encoder", seed=1, activation=tf.nn.tanh)
        return dense(code, 36, "decoder", seed=2)


x = tf.placeholder(tf.float32, [None, 36], name="x")
noisy = x + 0.1 * tf.random_normal(tf.shape(x), seed=3)
tf.losses.sigmoid_cross_entropy(x, autoencoder(noisy))
loss = tf.losses.get_total_loss()
error = tf.math.sqrt(tf.reduce_mean(tf.pow(x - tf.nn.sigmoid(autoencoder(x, reuse=True)), 2)))

global_step = tf.Variable(0, trainable=False, name="global_step")
learning_rate = tf.train.exponential_decay(0.03, global_step, 100, 0.5)
train_op = tf.train.AdamOptimizer(learning_rate).minimize(loss, global_step=global_step)
saver = tf.train.Saver()
print(*[v.name for v in tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope="autoencoder")])

with tempfile.TemporaryDirectory() as folder:
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
        sess.run(tf.global_variables_initializer())
        for epoch in range(20):
            for batch in np.split(images, 4):
                _, value = sess.run([train_op, loss], feed_dict={x: batch})
            if epoch % 5 == 0:
                print(f"epoch {epoch} loss {value:.4f}")
        saver.save(sess, os.path.join(folder, "model.ckpt"), global_step=global_step)

    with tf.Session() as sess:
        saver.restore(sess, tf.train.latest_checkpoint(folder))
        print("error", sess.run(error, {x: images}), "after step", global_step.eval())
