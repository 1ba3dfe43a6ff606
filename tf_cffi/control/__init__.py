"""Branches and loops, on TensorFlow's functional If, Case and While ops."""
