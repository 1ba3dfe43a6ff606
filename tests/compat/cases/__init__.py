"""Small TensorFlow 1 programs whose results are compared with those of TensorFlow 1.15.5.

Each module is a topic, written for Python 3.7. Each of its public functions is a case: it takes the package as `tf`,
starts with an empty default graph and a temporary current folder, and returns numbers, strings, arrays, or lists and
dicts of those. Keep the results small. `tests/compat/oracle.py` records them.
"""
