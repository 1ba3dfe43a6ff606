"""Graphs, tensors and sessions: the only layer that calls the C library."""
