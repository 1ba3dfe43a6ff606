"""Optimizers, their subclasses, schedules and moving averages."""

import contextlib

import numpy as np


def _train(tf, optimizer, dtype="float32"):
    random = np.random.RandomState(0)
    table = tf.Variable(random.randn(4, 2).astype(dtype), name="table")
    weight = tf.Variable(random.randn(2).astype(dtype), name="weight")
    loss = tf.reduce_sum(tf.square(tf.nn.embedding_lookup(table, [0, 2, 2]) * weight - 1))
    step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(4):
            session.run(step)
        state = [variable.name for variable in optimizer.variables()]
        return [_names(tf), state, optimizer.get_slot_names(), session.run([loss, table, weight])]


def _names(tf):
    return [variable.op.name for variable in tf.global_variables()]


def _each(tf, *optimizers):
    results = []
    for optimizer in optimizers:
        with tf.Graph().as_default():
            results.append(_train(tf, optimizer))
    return results


def standard_optimizers(tf):
    train = tf.train
    return _each(
        tf,
        train.GradientDescentOptimizer(0.01),
        train.MomentumOptimizer(0.01, 0.5, use_nesterov=True),
        train.AdagradOptimizer(0.1),
        train.RMSPropOptimizer(0.1, momentum=0.5, centered=True),
        train.AdamOptimizer(0.1, 0.5),
        train.AdadeltaOptimizer(1.0, 0.9, 1e-3),
        train.FtrlOptimizer(0.1),
        train.FtrlOptimizer(0.1, -0.6, 0.2, 0.1, 0.3, accum_name="a", l2_shrinkage_regularization_strength=0.2),
    )


def a_rate_that_is_set_and_read(tf):
    optimizer = tf.train.AdamOptimizer()
    optimizer._lr = 0.25
    trained = _train(tf, optimizer, "float64")
    with tf.Session() as session:
        rate = session.run(optimizer._lr_t)
    return trained, rate, optimizer._lr_t.name, isinstance(optimizer, tf.train.Optimizer)


def subclasses(tf):
    class AMSGrad(tf.train.Optimizer):
        def __init__(self):
            super().__init__(False, "AMSGrad")
            self._lr = 0.1

        def _create_slots(self, var_list):
            self._create_non_slot_variable(0.9, "power", var_list[0])
            for variable in var_list:
                self._zeros_slot(variable, "m", self._name)
                self._get_or_make_slot(variable, tf.ones(variable.shape), "top", "top")

        def _prepare(self):
            self._lr_t = tf.convert_to_tensor(self._lr)

        def _apply_dense(self, grad, var):
            mean, top = self.get_slot(var, "m"), self.get_slot(var, "top")
            mean, top = tf.assign(mean, 0.9 * mean + 0.1 * grad), tf.assign(top, tf.maximum(top, grad * grad))
            power = self._get_non_slot_variable("power", tf.get_default_graph())
            return tf.group(tf.assign_sub(var, self._lr_t * mean / tf.sqrt(top) / (1 - power)), mean, top)

        def _apply_sparse(self, grad, var):
            squares = tf.IndexedSlices(grad.values * tf.abs(grad.values), grad.indices, grad.dense_shape)
            return self._apply_dense(tf.convert_to_tensor(squares), var)

        def _finish(self, update_ops, name_scope):
            power = self._get_non_slot_variable("power", tf.get_default_graph())
            with tf.control_dependencies(update_ops):
                return tf.group(power.assign(power * 0.9), name=name_scope)

    class SignAdam(tf.train.AdamOptimizer):
        def _apply_dense(self, grad, var):
            return super()._apply_dense(tf.sign(grad) * self._get_beta_accumulators()[0], var)

    return _each(tf, AMSGrad(), SignAdam(0.1))


def names_in_scopes(tf):
    def named(scope):
        with tf.Graph().as_default():
            with tf.variable_scope("net"):
                weight = tf.get_variable("w", [2])
            with scope():
                loss = tf.reduce_sum(weight * tf.Variable(1.0), name="loss")
                for _ in range(2):
                    tf.train.AdamOptimizer().minimize(loss)
                tf.train.ExponentialMovingAverage(0.9).apply([weight, loss])
                tf.train.ExponentialMovingAverage(0.9, zero_debias=True, name="debiased").apply([loss])
            return _names(tf)

    return [
        named(contextlib.ExitStack),
        named(lambda: tf.name_scope("train")),
        named(lambda: tf.variable_scope("net")),
        named(lambda: tf.variable_scope("train", reuse=tf.AUTO_REUSE)),
        named(lambda: tf.variable_scope(tf.get_variable_scope())),
    ]


def schedules(tf):
    step, train = tf.placeholder(tf.int64, []), tf.train
    rates = [
        train.piecewise_constant(step, [3, 10], [1.0, 0.5, 0.1]),
        train.polynomial_decay(0.5, step, 10, 0.1, 2.0),
        train.polynomial_decay(0.5, step, 4, cycle=True),
        train.inverse_time_decay(0.5, step, 4, 0.3, staircase=True),
        train.natural_exp_decay(0.5, step, 4, 0.3),
        train.cosine_decay_restarts(0.5, step, 4, 2.0, 0.8, 0.1),
        train.cosine_decay_restarts(0.5, step, 4, 1.0),
    ]
    with tf.Session() as session:
        return [session.run(rates, {step: number}) for number in (0, 3, 4, 10, 11, 30)]
