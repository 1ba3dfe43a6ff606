"""Linear and softmax regression in the style of TensorFlow 1. Only the import was changed."""

import numpy as np

import tf_cffi as tf  # import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

rng = np.random.RandomState(0)
train_x = rng.randn(200, 3)
train_y = train_x.dot([1.5, -2.0, 0.5]) + 4 + 0.1 * rng.randn(200)
train_classes = np.argmax(train_x, axis=1)

X = tf.placeholder("float", [None, 3])
Y = tf.placeholder("float", [None])
W = tf.Variable(tf.random.normal([3, 1], stddev=0.1, seed=1), name="weight")
b = tf.Variable(0.0, name="bias")
prediction = tf.add(tf.matmul(X, W), b)
cost = tf.losses.mean_squared_error(labels=Y[:, tf.newaxis], predictions=prediction)
optimizer = tf.train.GradientDescentOptimizer(learning_rate=0.1).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(60):
        _, c = sess.run([optimizer, cost], feed_dict={X: train_x, Y: train_y})
        if epoch % 20 == 0:
            print(f"epoch {epoch} cost {c:.4f}")
    print("weights", *W.eval().ravel(), "bias", sess.run(b))

tf.reset_default_graph()
sess = tf.InteractiveSession()
x = tf.placeholder(tf.float32, shape=(None, 3))
y_ = tf.placeholder(tf.int64, shape=(None,))
logits = tf.matmul(x, tf.Variable(tf.zeros([3, 3]))) + tf.Variable(tf.constant(0.1, shape=[3]))
cross_entropy = tf.losses.sparse_softmax_cross_entropy(labels=y_, logits=logits)
train_step = tf.train.MomentumOptimizer(0.5, momentum=0.9).minimize(cross_entropy)
accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.math.argmax(logits, 1), y_), tf.float32))

tf.global_variables_initializer().run()
for _ in range(50):
    train_step.run(feed_dict={x: train_x, y_: train_classes})
print("accuracy", accuracy.eval(feed_dict={x: train_x, y_: train_classes}), "of", logits.name)
sess.close()
