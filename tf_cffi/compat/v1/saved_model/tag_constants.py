"""The standard tags of a SavedModel's graphs."""

SERVING = "serve"
TRAINING = "train"
GPU = "gpu"
TPU = "tpu"
