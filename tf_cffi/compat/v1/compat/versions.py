"""A program that asks for `tf.compat.v1` gets the same package."""

from ... import v1

__all__ = ["v1"]
