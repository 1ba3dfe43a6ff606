"""Losses, metrics and distributions."""

import numpy as np


def _floats(seed, *shape):
    return np.random.RandomState(seed).uniform(0.05, 0.95, shape).astype(np.float32)


def losses(tf):
    labels, x = _floats(0, 3, 2).round(), tf.constant(_floats(1, 3, 2))
    results = {}
    for name, more in [
        ("absolute_difference", {}),
        ("cosine_distance", {"axis": 1}),
        ("hinge_loss", {"reduction": tf.losses.Reduction.MEAN}),
        ("huber_loss", {"delta": 0.4}),
        ("log_loss", {"reduction": tf.losses.Reduction.NONE}),
        ("mean_pairwise_squared_error", {}),
    ]:
        loss = getattr(tf.losses, name)(labels, x, weights=[[2.0], [0.0], [0.5]], **more)
        results[name] = loss, tf.gradients(loss, x)
    with tf.Session() as session:
        return session.run(results), len(tf.losses.get_losses()), results["huber_loss"][0].name


def metrics(tf):
    labels, scores, weights = (tf.placeholder(tf.float32, [None, size]) for size in (3, 3, 1))
    m, said, found = tf.metrics, tf.round(scores), {}
    for name in ["accuracy", "precision", "recall", "true_positives", "false_negatives", "true_negatives"]:
        found[name] = getattr(m, name)(labels, said, weights)
    for name in ["mean_squared_error", "mean_absolute_error", "root_mean_squared_error"]:
        found[name] = getattr(m, name)(labels, scores, weights)
    for name in ["precision", "recall", "false_positives"]:
        found[name + "_at"] = getattr(m, name + "_at_thresholds")(labels, scores, [0.3, 0.6], weights)
    for curve in "ROC", "PR":
        for method in ["trapezoidal", "careful_interpolation", "minoring"]:
            found[curve + method] = m.auc(labels, scores, weights, 9, curve=curve, summation_method=method)
    with tf.variable_scope("scope"):
        found["mean"] = m.mean(scores, metrics_collections=["values"], updates_collections=["updates"], name="loss")
    found["tensor"] = m.mean_tensor(tf.reduce_sum(scores, 0))
    found["below"] = m.percentage_below(scores, 0.4)
    found["relative"] = m.mean_relative_error(labels, scores, labels)
    found["cosine"] = m.mean_cosine_distance(labels, scores, 1, weights)
    found["iou"] = m.mean_iou(labels, said, 3, scores)
    found["classes"] = m.mean_per_class_accuracy(labels, said, 3)
    values, updates = ({key: pair[index] for key, pair in found.items()} for index in (0, 1))
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        empty = session.run(values)
        for seed in 0, 3:
            feeds = {labels: _floats(seed, 6, 3).round(), scores: _floats(seed + 1, 6, 3), weights: _floats(2, 6, 1)}
            updated = session.run(updates, feeds)
        variables = [(v.name, v.shape.as_list()) for v in tf.get_collection("metric_variables")]
        return empty, updated, session.run(values), variables, len(tf.get_collection("updates"))


def metrics_of_unknown_rank(tf):
    values, weights = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    _, update = tf.metrics.mean(values, weights)
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        shapes = [(), (3,), (3, 1), (3, 3, 1)]
        return [session.run(update, {values: _floats(0, 3, 3), weights: _floats(1, *shape)}) for shape in shapes]


def distributions(tf):
    d, a, b = tf.distributions, tf.constant(_floats(0, 2, 3)), tf.constant(_floats(1, 3))
    shared = "sample log_prob prob entropy "
    results = {}
    for name, first, second, x, methods in [
        ("normal", d.Normal(a, b), d.Normal(0.0, 2.0), b, "cdf log_cdf survival_function quantile mode variance"),
        ("coin", d.Bernoulli(a), d.Bernoulli(probs=b), [1, 0, 1], "mean mode stddev"),
        ("classes", d.Categorical(a), d.Categorical(probs=b), [[2], [0], [1]], "mode cdf"),
        ("uniform", d.Uniform(b / 2, a + 1), None, 0.3, "mean stddev cdf"),
        ("beta", d.Beta(a + 1, 2 - a), d.Beta(2.0, 3.0), a, "mean mode variance cdf"),
    ]:
        found = {}
        for method in (shared + methods).split():
            takes_value = any(word in method for word in ("prob", "cdf", "survival", "quantile"))
            arguments = (2, 7) if method == "sample" else (x,) if takes_value else ()
            found[method] = getattr(first, method)(*arguments)
        shapes = [found["sample"].shape.as_list(), first.batch_shape.as_list(), first.event_shape.as_list()]
        if name == "beta":
            del found["sample"]  # from other random numbers
        if second is not None:
            found["kl"] = d.kl_divergence(first, second)
            found["gradient"] = tf.gradients(tf.reduce_sum(found["kl"]) + tf.reduce_sum(found["log_prob"]), a)
        with tf.Session() as session:
            results[name] = session.run(found), shapes
    with tf.Session():
        return results, d.Normal(0.0, 1.0).log_cdf([-40.0, -9.0, 6.0]).eval()
