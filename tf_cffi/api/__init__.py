"""The everyday functions of `tf_cffi`, written on top of `ops`, with the signatures of `tf.compat.v1`."""
