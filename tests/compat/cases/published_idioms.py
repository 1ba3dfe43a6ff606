import numpy as np


def averaged_moments_keep_their_names(tf):
    """As in PointNet's batch normalization."""
    x, training = tf.placeholder(tf.float32, [None, 2, 3]), tf.placeholder(tf.bool, [])
    averages = tf.train.ExponentialMovingAverage(0.5)
    with tf.variable_scope("bn"):
        statistics = [*tf.nn.moments(x, [0, 1]), *tf.nn.moments(x, [0, 1], name="kept", keep_dims=True)]
        update = tf.cond(training, lambda: averages.apply(statistics), tf.no_op)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for is_training in (True, False, True):
            session.run(update, {x: np.arange(12).reshape(2, 2, 3), training: is_training})
        return {variable.name: session.run(variable) for variable in tf.global_variables()}


def scipy_minimizes(tf):
    point, unused = tf.Variable([[3.0, -2.0]]), tf.Variable(7.0)
    target = tf.placeholder(tf.float32, [2])
    loss, results, seen = tf.reduce_sum(tf.square(point - target)), [], []
    for options in (
        {},
        {"var_to_bounds": {point: (-1, [[0.5, 5]])}},
        {"method": "SLSQP", "equalities": [point[0, 0] - point[0, 1]], "inequalities": [1.25 - point[0, 0]]},
    ):
        optimizer = tf.contrib.opt.ScipyOptimizerInterface(loss, **options)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            optimizer.minimize(session, {target: [1, 2]}, [loss], loss_callback=seen.append)
            results.append([np.round(value, 3) for value in session.run([point, unused])])
    return results, seen[0], tf.contrib.distributions.Normal(0.0, 1.0).batch_shape.as_list()


def an_op_with_a_gradient_keeps_it(tf):
    """MAML relies on the error."""
    try:
        tf.RegisterGradient("MaxPoolGrad")(lambda op, grad: None)
    except KeyError:
        return "refused"
    return "replaced"
